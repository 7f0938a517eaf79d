//! The names that stand for a part of a data set.

use std::collections::HashSet;

use crate::io::Part;
use crate::io::words::words;

const PART_WORDS: [(&str, Part); 12] = [
    ("train", Part::Train),
    ("training", Part::Train),
    ("trainval", Part::Train),
    ("val", Part::Validation),
    ("valid", Part::Validation),
    ("validation", Part::Validation),
    ("eval", Part::Validation),
    ("evaluation", Part::Validation),
    ("dev", Part::Validation),
    ("test", Part::Test),
    ("testing", Part::Test),
    ("holdout", Part::Test),
];

/// Words that do not tell one thing from another: `train_images` goes with `test`.
const FILLERS: &str = "set data dataset image images img imgs files split batch \
    npy npz mat csv tsv tab arff gz idx ubyte bin";

/// A name that has the word for a part.
#[derive(Clone)]
pub(super) struct Mark {
    pub part: Part,
    /// Its other words, less numbers and fillers.
    pub rest: Vec<String>,
    is_dev: bool,
}

fn is_filler(word: &str) -> bool {
    FILLERS.split_whitespace().any(|filler| filler == word)
}

/// The words of a name that tell it from another.
pub(super) fn telling_words(name: &str) -> Vec<String> {
    words(name).into_iter().filter(|word| !is_filler(word)).collect()
}

impl Mark {
    pub fn of(name: &str) -> Option<Self> {
        // MNIST's and CIFAR's own names.
        let mut rest = telling_words(&name.replace("t10k", "test").replace("data_batch", "train"));
        let (at, &(word, part)) = rest.iter().enumerate().find_map(|(at, word)| {
            let begins_it = |(own, _): &&(&str, Part)| {
                word.strip_prefix(own).is_some_and(|rest| rest.is_empty() || is_filler(rest))
            };
            Some((at, PART_WORDS.iter().find(begins_it)?))
        })?;
        rest.remove(at);
        Some(Self { part, rest, is_dev: word == "dev" })
    }

    /// With the word anywhere in the name, as in `Xtrain`, and also in `contest`.
    fn run_together(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let within = PART_WORDS.iter().filter(|(word, _)| name.contains(word));
        let &(word, part) = within.max_by_key(|(word, _)| word.len())?;
        Some(Self {
            part,
            rest: telling_words(&name.replacen(word, " ", 1)),
            is_dev: word == "dev",
        })
    }

    /// The marks of names that stand side by side.
    pub fn of_each(names: &[impl AsRef<str>]) -> Vec<Option<Self>> {
        let each = |of: fn(&str) -> _| Vec::from_iter(names.iter().map(|name| of(name.as_ref())));
        let (mut marks, loose) = (each(Self::of), each(Self::run_together));
        if Self::mates(&marks).is_empty() {
            let mates = Self::mates(&loose);
            for (mark, loose) in marks.iter_mut().zip(&loose) {
                *mark = loose.clone().filter(|own| mates.contains(&own.rest)).or(mark.take());
            }
        }
        // `dev` has other meanings, so it counts only where nothing else is held out.
        if marks.iter().flatten().any(|mark| mark.part != Part::Train && !mark.is_dev) {
            marks.iter_mut().for_each(|mark| drop(mark.take_if(|mark| mark.is_dev)));
        }
        marks
    }

    /// The other words that a name for training shares with one for another part.
    pub fn mates(marks: &[Option<Self>]) -> HashSet<Vec<String>> {
        let rests = |is_training: bool| {
            let own =
                marks.iter().flatten().filter(|mark| (mark.part == Part::Train) == is_training);
            HashSet::from_iter(own.map(|mark| mark.rest.clone()))
        };
        let training: HashSet<_> = rests(true);
        &training & &rests(false)
    }
}
