//! The settings of a hierarchy, and their one validation.

use serde::{Deserialize, Serialize, Serializer};

use crate::code::Output;
use crate::error::{Error, Result, require};
use crate::learn::NodeRecipe;
use crate::limits;
use crate::signal::{LocalPool, Size, check_sample_rate};

/// Everything that decides what a [`Hierarchy`](super::Hierarchy) learns from given data.
///
/// It can come from a [`Preset`](super::Preset), from TOML, from `key=value` text or from Rust.
///
/// ```
/// use striate::{LayerRecipe, Recipe};
///
/// let mut recipe = Recipe::new([LayerRecipe::spherical(64).over(8, 4)]);
/// recipe.set("input.log_sigma=1")?;
/// let toml = "[input]\nlog_sigma = 1\n[[layer]]\nneurons = 64\npatch = 8\nstride = 4";
/// assert_eq!(recipe, Recipe::from_toml(toml)?);
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Recipe {
    /// Decides every random choice. One seed gives one model, whatever the number of threads.
    pub seed: u64,
    /// What is done to each whole sample first.
    pub input: InputRecipe,
    /// The layers, from the bottom up.
    #[serde(rename = "layer", serialize_with = "as_written")]
    pub layers: Vec<LayerRecipe>,
}

fn as_written<S: Serializer>(layers: &[LayerRecipe], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(
        layers.iter().map(|layer| LayerRecipe { node: layer.node.as_written(), ..layer.clone() }),
    )
}

/// Whether pictures are learned in grey or in colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    /// Colour if any training picture has it.
    #[default]
    Auto,
    /// One channel in place of red, green and blue. Other bands stay as they are.
    #[serde(alias = "gray")]
    Grey,
    /// Red, green and blue.
    #[serde(alias = "color")]
    Colour,
}

/// What is done to each whole sample, in this order, before patches are taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InputRecipe {
    /// Grey or colour.
    pub colour: Colour,
    /// The height and width that every picture is stretched to.
    pub resize: Option<Size>,
    /// The width, in pixels, of a Laplacian of Gaussian filter that brings out edges. 0 for none.
    pub log_sigma: f64,
    /// Whether the data is sounds or sequences, so that an array of n × t is not taken for rows.
    /// `sample_rate` and `spectrogram` say so too.
    pub sound: bool,
    /// Whether a sound's channels are mixed into one.
    pub mono: bool,
    /// The samples a second that every sound is brought to. By default the lowest in the training data.
    pub sample_rate: Option<u32>,
    /// The window, in samples, of a log spectrogram to learn from in place of the waveform. 0 for
    /// none. Windows overlap by half, and a patch then counts them.
    pub spectrogram: usize,
}

impl Default for InputRecipe {
    fn default() -> Self {
        Self {
            colour: Colour::Auto,
            resize: None,
            log_sigma: 0.0,
            sound: false,
            mono: true,
            sample_rate: None,
            spectrogram: 0,
        }
    }
}

/// The settings of a [`Layer`](super::Layer). Sizes count pixels in the first layer, and the nodes
/// below in the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LayerRecipe {
    /// What each node sees. By default everything, so that the layer has one node.
    pub patch: Option<Size>,
    /// The step from one node to the next.
    pub stride: Size,
    /// The step between the patches that are learned from. By default `stride`; 1 gives a few
    /// photographs many more different patches.
    pub train_stride: Option<Size>,
    /// Zeros added on each side. It must be less than the patch.
    pub padding: Size,
    /// The width, in cells, of a Gaussian blur within each patch, or 0 for none. Above the first
    /// layer it makes a node tolerant of small shifts in the features below.
    pub blur: f64,
    /// Whether to subtract each patch's mean. By default only in a first layer that has a
    /// `patch`, where brightness would otherwise drown out form.
    pub remove_mean: Option<bool>,
    /// For video, whether to subtract each patch's mean frame, which leaves only what moves.
    pub remove_still: bool,
    /// Patches fainter than this share of a typical one are blank: they are not learned from, and
    /// their output is zero. "Typical" is the upper quartile of the training patches' norms.
    pub blank: f64,
    /// Whether to divide each patch by its norm, so that strong ones do not rule the whitening.
    pub contrast: bool,
    /// The least that `contrast` divides by, as a share of the typical norm.
    pub contrast_floor: f64,
    /// What the nodes pass up. By default [`Output::Sharpened`] or, under the sparse rule,
    /// [`Output::Codes`] or, from complex neurons, [`Output::Activations`].
    pub output: Option<Output>,
    /// The share of the greatest activation that [`Output::Sharpened`] subtracts, in [0, 1).
    pub cutoff: f64,
    /// What [`Output::Rectified`] subtracts, as a multiple of the root mean square response.
    pub threshold: f64,
    /// Whether to pass up the positive and the negative part of each channel apart: all the
    /// positive parts, and then all the negative ones.
    pub split_signs: bool,
    /// How to summarise each window of nodes, if at all. The next layer then sees a grid of windows.
    pub pool: Option<LocalPool>,
    /// The window, in nodes.
    pub pool_size: Size,
    /// The step from one window to the next. By default its size.
    pub pool_stride: Option<Size>,
    /// Nodes added on each side, as zeros. It must be less than the window.
    pub pool_padding: Size,
    /// Whether to take, last of all, the square root of each value's size.
    pub sqrt: bool,
    /// The neurons of a complex sublayer, or 0 for none. Each pools simple neurons that win in
    /// turn at one place, and the layer passes up the complex neurons' output. It needs time.
    pub complex: usize,
    /// The temporal field of the complex neurons while they learn, in steps of this layer.
    pub tau: usize,
    /// As `eta`, for the complex neurons.
    pub complex_eta: f64,
    /// Whether to learn which winner follows which: see [`Transitions`](crate::Transitions).
    pub transitions: bool,
    /// Whether to learn weights between nodes, in the first layer: see [`Association`](crate::Association).
    pub associate: bool,
    /// The window of nodes that those join. By default the whole grid, if there are a few hundred
    /// samples of one size and it is small enough, and otherwise 3 along each axis.
    pub associate_over: Option<Size>,
    /// The settings of the node. In TOML and in flags its keys stand beside the others.
    #[serde(flatten)]
    pub node: NodeRecipe,
}

impl Default for LayerRecipe {
    fn default() -> Self {
        NodeRecipe::default().into()
    }
}

impl From<NodeRecipe> for LayerRecipe {
    fn from(node: NodeRecipe) -> Self {
        Self {
            patch: None,
            stride: 1.into(),
            train_stride: None,
            padding: 0.into(),
            blur: 0.0,
            remove_mean: None,
            remove_still: false,
            blank: 0.0,
            contrast: false,
            contrast_floor: 0.1,
            output: None,
            cutoff: 0.7,
            threshold: 1.0,
            split_signs: false,
            pool: None,
            pool_size: 2.into(),
            pool_stride: None,
            pool_padding: 0.into(),
            sqrt: false,
            complex: 0,
            tau: 20,
            complex_eta: 0.1,
            transitions: false,
            associate: false,
            associate_over: None,
            node,
        }
    }
}

impl LayerRecipe {
    /// One spherical node over everything below.
    pub fn spherical(neurons: usize) -> Self {
        NodeRecipe::spherical(neurons).into()
    }

    /// One sparse node over everything below, with codes of up to `nonzeros` features.
    pub fn sparse(neurons: usize, nonzeros: usize) -> Self {
        NodeRecipe::sparse(neurons, nonzeros).into()
    }

    /// What the nodes pass up.
    pub fn output(&self) -> Output {
        self.output.unwrap_or(if self.complex > 0 {
            Output::Activations
        } else {
            self.node.usual_output()
        })
    }

    /// The channels that it passes up, given the values in a patch.
    pub(super) fn channels(&self, inputs: usize) -> usize {
        let signed =
            if self.complex > 0 { self.complex } else { self.node.channels(inputs, self.output()) };
        signed << usize::from(self.split_signs)
    }

    /// Whether any setting is a share of the typical patch's length.
    pub(super) fn needs_scale(&self) -> bool {
        self.blank > 0.0 || self.contrast
    }

    pub(super) fn uses_time(&self) -> bool {
        self.complex > 0 || self.transitions
    }

    /// The settings of its features alone.
    pub(super) fn without_sublayers(self) -> Self {
        let Self { complex, tau, complex_eta, transitions, associate, associate_over, .. } =
            Self::default();
        let output = if self.complex > 0 { Some(self.node.usual_output()) } else { self.output };
        let mut layer = Self {
            complex,
            tau,
            complex_eta,
            transitions,
            associate,
            associate_over,
            output,
            ..self
        };
        layer.clear_idle(|_| true);
        layer
    }

    /// Repeats the node over patches of this size, at this stride.
    #[must_use]
    pub fn over(self, patch: impl Into<Size>, stride: impl Into<Size>) -> Self {
        Self { patch: Some(patch.into()), stride: stride.into(), ..self }
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.patch.map_or(Ok(()), |patch| validate_size(patch, "patch", 1))?;
        validate_size(self.stride, "stride", 1)?;
        self.train_stride.map_or(Ok(()), |stride| validate_size(stride, "train_stride", 1))?;
        validate_size(self.padding, "padding", 0)?;
        require((0.0..=100.0).contains(&self.blur), "blur", self.blur, "0 to 100")?;
        require((0.0..=1.0).contains(&self.blank), "blank", self.blank, "0 to 1")?;
        let floor = self.contrast_floor;
        require((0.0..=1000.0).contains(&floor), "contrast_floor", floor, "0 to 1000")?;
        require(
            (0.0..1.0).contains(&(self.cutoff as f32)),
            "cutoff",
            self.cutoff,
            "at least 0 and less than 1",
        )?;
        let passing_up =
            if self.complex > 0 { &NodeRecipe::spherical(self.complex) } else { &self.node };
        passing_up.validate_output(self.output())?;
        require(
            self.complex == 0 || self.output() != Output::Rectified,
            "output",
            "rectified",
            "activations, sharpened or states from complex neurons",
        )?;
        require((0.0..=100.0).contains(&self.threshold), "threshold", self.threshold, "0 to 100")?;
        validate_size(self.pool_size, "pool_size", 1)?;
        self.pool_stride.map_or(Ok(()), |stride| validate_size(stride, "pool_stride", 1))?;
        validate_size(self.pool_padding, "pool_padding", 0)?;
        self.node.validate()?;
        self.validate_sublayers()?;
        self.refuse_idle()
    }

    fn validate_sublayers(&self) -> Result<()> {
        let Self { complex, tau, complex_eta: eta, .. } = *self;
        let neurons = self.node.decided().neurons;
        require(
            complex <= neurons,
            "complex",
            complex,
            format!("at most the {neurons} simple neurons"),
        )?;
        require(
            complex * neurons <= limits::WEIGHTS,
            "complex",
            complex,
            format!("at most {} weights", limits::WEIGHTS),
        )?;
        require((2..=limits::TAU).contains(&tau), "tau", tau, format!("2 to {}", limits::TAU))?;
        require(eta > 0.0 && eta <= 1.0, "complex_eta", eta, "more than 0 and at most 1")?;
        let (found, most) = (format!("{neurons} neurons"), limits::LATERAL_NEURONS);
        require(
            !self.transitions || neurons <= most,
            "transitions",
            found,
            format!("at most {most}"),
        )?;
        self.associate_over.map_or(Ok(()), |span| validate_size(span, "associate_over", 1))?;
        if self.associate {
            self.check_linear("associate")?;
        }
        Ok(())
    }
}

impl InputRecipe {
    pub(super) fn validate(&self) -> Result<()> {
        let sigma = self.log_sigma;
        require(
            sigma == 0.0 || (0.3..=100.0).contains(&sigma),
            "input.log_sigma",
            sigma,
            "0.3 to 100, or 0 for none",
        )?;
        self.sample_rate.map_or(Ok(()), |rate| check_sample_rate(rate, "input.sample_rate"))?;
        let window = self.spectrogram;
        require(
            window == 0 || (4..=1 << 16).contains(&window),
            "input.spectrogram",
            window,
            "4 to 65536, or 0 for none",
        )?;
        self.resize.map_or(Ok(()), |size| validate_resize(size, "input.resize"))
    }
}

pub(super) fn validate_resize(size: Size, key: &str) -> Result<()> {
    require(size.numbers().len() < 3, key, size, "a height and a width")?;
    validate_size(size, key, 1)
}

fn validate_size(size: Size, key: &str, least: usize) -> Result<()> {
    let allowed = size.numbers().iter().all(|side| (least..=limits::SIDE).contains(side));
    require(allowed, key, size, format!("{least} to {} along each axis", limits::SIDE))
}

impl Recipe {
    /// These layers, over unfiltered input, with seed 0.
    pub fn new(layers: impl IntoIterator<Item = LayerRecipe>) -> Self {
        Self { layers: layers.into_iter().collect(), ..Self::default() }
    }

    /// Whether the first layer's patch spans time as well as space, or has a height and a width
    /// and some layer learns from time.
    pub fn is_for_video(&self) -> bool {
        let patch = self.layers.first().and_then(|layer| layer.patch);
        let least = if self.layers.iter().any(LayerRecipe::uses_time) { 2 } else { 3 };
        patch.is_some_and(|patch| patch.numbers().len() >= least)
    }

    /// The grid axes that its data must have, if it shows them: 1 for [sound](InputRecipe::sound),
    /// and 3 [for video](Recipe::is_for_video).
    pub fn grid_axes(&self) -> Option<usize> {
        let InputRecipe { sound, spectrogram, sample_rate, .. } = self.input;
        let is_for_sound = sound || spectrogram > 0 || sample_rate.is_some();
        if is_for_sound { Some(1) } else { self.is_for_video().then_some(3) }
    }

    /// Changes every layer to the thesis's own settings: see [`NodeRecipe::thesis`].
    #[must_use]
    pub fn thesis(mut self) -> Self {
        self.layers.iter_mut().for_each(|layer| layer.node = layer.node.clone().thesis());
        self
    }

    /// Changes every layer to keep the features that learning starts from, as a control. It still
    /// measures the data's scale and fits any whitening.
    #[must_use]
    pub(crate) fn untrained(mut self) -> Self {
        for LayerRecipe { node, transitions, associate, associate_over, .. } in &mut self.layers {
            (*transitions, *associate, *associate_over) = (false, false, None);
            if node.rule.is_batch() { node.passes = Some(1) } else { node.samples = Some(1) }
        }
        self
    }

    /// Checks all that can be checked without data. Training and loading do this themselves.
    ///
    /// # Errors
    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        let layers = self.layers.len();
        require(
            (1..=limits::LAYERS).contains(&layers),
            "layer",
            format!("{layers} layers"),
            format!("1 to {}", limits::LAYERS),
        )?;
        self.input.validate()?;
        if let Some(index) = self.layers.iter().skip(1).position(|layer| layer.associate) {
            return Err(Error::setting(
                "associate",
                "found it above the first layer, which alone has it",
            )
            .in_layer(index + 1));
        }
        let mut layers = self.layers.iter().enumerate();
        layers
            .try_for_each(|(index, layer)| layer.validate().map_err(|error| error.in_layer(index)))
    }
}
