//! The names that stand for a part of a data set.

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

impl Mark {
    pub fn of(name: &str) -> Option<Self> {
        // MNIST's and CIFAR's own names.
        let words = words(&name.replace("t10k", "test").replace("data_batch", "train"));
        let is_filler = |word: &str| FILLERS.split_whitespace().any(|filler| filler == word);
        let (at, &(word, part)) = words.iter().enumerate().find_map(|(at, word)| {
            let begins_it = |(own, _): &&(&str, Part)| {
                word.strip_prefix(own).is_some_and(|rest| rest.is_empty() || is_filler(rest))
            };
            Some((at, PART_WORDS.iter().find(begins_it)?))
        })?;
        let rest = words.iter().enumerate().filter(|&(own, word)| own != at && !is_filler(word));
        Some(Self {
            part,
            rest: rest.map(|(_, word)| word.clone()).collect(),
            is_dev: word == "dev",
        })
    }

    /// The marks of names that stand side by side. `dev` has other meanings, so it counts only
    /// where nothing else is held out.
    pub fn of_each(names: impl Iterator<Item = impl AsRef<str>>) -> Vec<Option<Self>> {
        let mut marks: Vec<_> = names.map(|name| Self::of(name.as_ref())).collect();
        if marks.iter().flatten().any(|mark| mark.part != Part::Train && !mark.is_dev) {
            marks.iter_mut().for_each(|mark| drop(mark.take_if(|mark| mark.is_dev)));
        }
        marks
    }
}
