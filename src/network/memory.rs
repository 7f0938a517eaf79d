//! Refusing, before it starts, work that the machine has too little memory for.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::{Node, cgroup};
use crate::error::{Error, Result};
use crate::learn::{NodeRecipe, Rule};

/// About the bytes that a node takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    /// Once it has learned.
    pub kept: f64,
    /// Besides that, while it learns.
    working: f64,
}

impl Need {
    /// For up to `distinct` different inputs, which a batch holds whole if they are `dense`.
    pub fn of(recipe: &NodeRecipe, inputs: usize, distinct: usize, dense: bool) -> Self {
        let neurons = recipe.decided().neurons_for(inputs) as f64;
        let (weights, pairs, squares) =
            (neurons * inputs as f64, neurons * neurons, (inputs as f64).powi(2));
        let (mut kept, mut working) = match recipe.rule {
            Rule::Spherical => (2.0 * weights, 2.0 * weights),
            Rule::Sparse => (3.0 * weights + pairs, 3.0 * weights + 2.0 * pairs),
            _ => (3.0 * weights, 8.0 * squares + 30.0 * pairs),
        };
        let mut rows = if dense { recipe.batch_size() } else { 0 };
        if recipe.whiten {
            (kept, working) = (kept + 3.0 * squares, working + 6.0 * squares);
            rows += Node::draws_to_start(recipe, inputs);
        }
        if recipe.rule.is_batch() {
            rows = rows.min(distinct) + recipe.most_kept(inputs).min(distinct);
        }
        Self { kept: 4.0 * kept, working: 4.0 * (working + rows as f64 * inputs as f64) }
    }

    pub fn check(self) -> Result<()> {
        let bytes = self.kept + self.working;
        if bytes < 2e8 {
            return Ok(());
        }
        let system = System::new_with_specifics(
            RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()),
        );
        let [memory, swap] = cgroup::limits();
        let there_is = (system.total_memory().min(memory) + system.total_swap().min(swap)) as f64;
        let expected = if there_is > 0.0 && bytes > there_is {
            let is_limited = memory < system.total_memory();
            let what =
                if is_limited { "this job or container may have" } else { "this machine has" };
            format!("{what} {:.1} GB", there_is / 1e9)
        } else if std::hint::black_box(&mut Vec::<u8>::new())
            .try_reserve_exact(bytes as usize)
            .is_err()
        {
            "this process may not have that much".into()
        } else {
            return Ok(());
        };
        let problem = format!(
            "learning would need about {:.1} GB of memory, and {expected}; use fewer neurons or samples, or a smaller patch",
            bytes / 1e9
        );
        Err(Error::setting("neurons", problem))
    }
}

/// Checks layers that learn in turn, of which the first has so many `below` it.
pub(super) fn check_memory(needs: &[Need], below: usize) -> Result<()> {
    let mut kept = 0.0;
    needs.iter().zip(below..).try_for_each(|(need, index)| {
        kept += need.kept;
        Need { kept, ..*need }.check().map_err(|error| error.in_layer(index))
    })
}
