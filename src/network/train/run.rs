//! The learning of one layer's features.

use serde::{Deserialize, Serialize};

use super::checkpoint::{Present, Stage};
use crate::error::{Result, require};
use crate::kernel::norm;
use crate::learn::{Learner, Rule};
use crate::network::patches::Patches;
use crate::network::pool::{CropPool, Supply};
use crate::network::schedule::{Schedule, Visit};
use crate::network::{Layer, LayerRecipe, Node};
use crate::random;
use crate::signal::{Draws, Geometry};

/// Is told the draws so far, and how to take a copy of the layer as it is. It may stop the run.
type Watch<'a> = &'a mut (dyn FnMut(usize, Present) -> Result<()> + Send);

/// A point in a run: enough to fill the same pool again, and to skip what was learned from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    /// The visits made, and the patches drawn, before this pool.
    visits: usize,
    drawn: usize,
    /// The fewest patches that the pool had to hold.
    least: usize,
    /// Those of them that have been learned from.
    done: usize,
}

pub(super) struct Run<'a> {
    supply: Supply<'a>,
    recipe: LayerRecipe,
    patches: Patches,
    schedule: Schedule,
    /// Of the node, and of the draws.
    seeds: [u64; 2],
    /// The same layer of the model that training starts from.
    earlier: Option<&'a Layer>,
    node: Option<Node>,
    place: Place,
}

impl<'a> Run<'a> {
    pub fn new(
        supply: Supply<'a>,
        recipe: LayerRecipe,
        geometry: Geometry,
        seed: u64,
        earlier: Option<&'a Layer>,
    ) -> Self {
        // A layer that learns on from the same data draws other patches of it.
        let age = earlier.map(|layer| layer.node.usage().offered);
        let seeds = [seed, age.map_or(seed, |age| random::derive(seed, &[6, age]))];
        let mut patches = Patches::new(&recipe, geometry, supply.input.axes, supply.channels());
        earlier.inspect(|layer| patches.normaliser = layer.patches.normaliser);
        let total = recipe.node.run_length();
        let mut schedule = Schedule::new(&supply, &geometry, total, seeds[1]);
        if !recipe.node.rule.is_batch() && schedule.patches >= (4 * recipe.node.neurons).max(500) {
            schedule.hold_out((schedule.patches / 20).min(total / 100));
        }
        Self {
            supply,
            recipe,
            patches,
            schedule,
            seeds,
            earlier,
            node: None,
            place: Place::default(),
        }
    }

    /// The layer as it is, unless it has yet to start or its rule learns from all its inputs at once.
    pub fn present(&self) -> Option<(Layer, Stage)> {
        snapshot(&self.recipe, &self.patches, self.node.as_ref()?, self.place)
    }

    /// Learns from the start, or on from where an unfinished layer stopped.
    pub fn learn(&mut self, unfinished: Option<(Layer, Place)>, watch: Watch) -> Result<Layer> {
        watch(0, &|| None)?;
        let total = self.recipe.node.draws_from(self.schedule.patches);
        let held_out = std::mem::take(&mut self.schedule.held_out);
        // A run long enough for every patch ends with the held-out ones, once they are scored.
        let is_thorough = total >= self.schedule.patches;
        let last = if is_thorough { held_out.iter().map(Visit::patches).sum() } else { 0 };
        let first = match unfinished {
            Some((layer, place)) => self.resume(layer, place, total - last)?,
            None => self.start(total - last)?,
        };
        self.draw(first, total - last, watch)?;

        let (node, index) =
            (self.node.as_mut().expect("it has started"), self.supply.below.layers.len());
        node.finish(|drawn| watch(drawn, &|| None)).map_err(|error| error.in_layer(index))?;
        let mut score = None;
        if !held_out.is_empty() {
            let mut pool = self.supply.fill(
                &held_out,
                self.patches.clone(),
                pool_seed(self.seeds, total - last),
            )?;
            // If every sample has a part in it, only the choice of their tiles is left to chance.
            let by_sample = held_out.len() < self.supply.source.len();
            let is_stacked = self.supply.input.can_stack();
            score = pool.in_groups(by_sample, is_stacked, |pool, groups| node.score(pool, groups));
            node.learn(&pool, 0..last, &mut node.workspace());
        }
        let mut node = self.node.take().expect("it has started");
        node.rule.tally_mut().began = 0;
        let recipe = LayerRecipe { node: node.recipe.clone(), ..self.recipe.clone() };
        Ok(Layer::new(recipe, self.patches.clone(), node, score))
    }

    /// Learns from pool after pool, each while the next is being read.
    fn draw(&mut self, mut pool: CropPool, draws: usize, watch: Watch) -> Result<()> {
        let Self { supply, recipe, patches, schedule, seeds, node, place, .. } = self;
        let node = node.as_mut().expect("it has started");
        let mut workspace = node.workspace();
        let tally = node.rule.tally_mut();
        tally.began = tally.clock.offered.saturating_sub((place.drawn + place.done) as u64);
        loop {
            let end = pool.distinct().min(draws - place.drawn);
            let next =
                Place { visits: schedule.visits_made, drawn: place.drawn + end, least: 0, done: 0 };
            let learn = || {
                for span in node.stretches(place.done..end) {
                    let drawn = recipe.node.progress(place.drawn + place.done);
                    watch(drawn, &|| snapshot(recipe, patches, node, *place))?;
                    place.done = span.end;
                    node.learn(&pool, span, &mut workspace);
                }
                Ok(())
            };
            let fill = || {
                let visits =
                    (next.drawn < draws).then(|| schedule.next_pool(0, draws - next.drawn))?;
                Some(supply.fill(&visits, patches.clone(), pool_seed(*seeds, next.drawn)))
            };
            let (learned, filled): (Result<()>, _) = rayon::join(learn, fill);
            let Some(filled) = learned.and_then(|()| filled.transpose())? else { return Ok(()) };
            (pool, *place) = (filled, next);
        }
    }

    fn resume(&mut self, layer: Layer, place: Place, draws: usize) -> Result<CropPool> {
        let is_within =
            place.drawn < draws && place.least <= self.schedule.largest_pool().max(1 << 22);
        require(
            is_within && place.visits < usize::MAX / 2,
            "place",
            "one outside the run",
            "one in it",
        )?;
        (self.patches.normaliser, self.place) = (layer.patches.normaliser, place);
        let pool = self.fill_at_place(draws)?;
        require(place.done <= pool.distinct(), "place", "one outside its pool", "one in it")?;
        self.node = Some(layer.node);
        Ok(pool)
    }

    /// Fills the first pool, and from it measures the data's scale and starts the node.
    fn start(&mut self, draws: usize) -> Result<CropPool> {
        let most = self.schedule.patches.min(self.schedule.largest_pool());
        let needed = Node::draws_to_start(&self.recipe.node, self.patches.shape().values());
        self.place.least = needed.max(most.min(4096));
        loop {
            if self.earlier.is_none() {
                self.patches = self.patches.unscaled();
            }
            let mut pool = self.fill_at_place(draws)?;
            self.measure_scale(&pool);
            pool.patches = self.patches.clone();
            match self.first_node(&pool) {
                Ok(mut node) => {
                    if let Learner::Batch(rule) = &mut node.rule
                        && self.patches.keeps_zeros()
                    {
                        rule.keep_zeros();
                    }
                    self.node = Some(node);
                    return Ok(pool);
                }
                // Data that is nearly all blank or repeated may have more directions further on.
                Err(_) if pool.distinct() < most => {
                    self.place.least = most.min(4 * pool.distinct())
                }
                Err(error) => return Err(error.in_layer(self.supply.below.layers.len())),
            }
        }
    }

    /// A rule that learns from all its inputs at once learns on by starting from what it had.
    fn first_node(&self, pool: &CropPool) -> Result<Node> {
        let (recipe, [seed, _]) = (&self.recipe.node, self.seeds);
        let has_features = recipe.rule != Rule::Field || recipe.hidden.is_some();
        match self.earlier.map(Layer::node) {
            Some(node) if !recipe.rule.is_batch() => node.with_recipe(recipe, seed),
            earlier => {
                let features =
                    earlier.filter(|_| has_features).map(|node| node.rule.features().clone());
                Node::start(recipe, pool, seed, features)
            }
        }
    }

    fn measure_scale(&mut self, pool: &CropPool) {
        if !self.recipe.needs_scale() || self.earlier.is_some() {
            return;
        }
        let lengths = pool
            .batches()
            .flat_map(|rows| rows.iter().map(|row| norm(row.values())).collect::<Vec<_>>());
        self.patches
            .set_scale(&self.recipe, lengths.filter(|&length| length > 0.0).take(8192).collect());
    }

    fn fill_at_place(&mut self, draws: usize) -> Result<CropPool> {
        let Place { visits, drawn, least, .. } = self.place;
        self.schedule.visits_made = visits;
        let visits = self.schedule.next_pool(least, draws - drawn);
        self.supply.fill(&visits, self.patches.clone(), pool_seed(self.seeds, drawn))
    }
}

fn pool_seed([_, seed]: [u64; 2], drawn: usize) -> u64 {
    random::derive(seed, &[3, drawn as u64])
}

fn snapshot(
    recipe: &LayerRecipe,
    patches: &Patches,
    node: &Node,
    place: Place,
) -> Option<(Layer, Stage)> {
    let layer = || Layer::new(recipe.clone(), patches.clone(), node.clone(), None);
    (!recipe.node.rule.is_batch()).then(|| (layer(), Stage::Features(place)))
}
