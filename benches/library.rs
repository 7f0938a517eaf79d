//! Times one job inside the library, for `benches/peers/sweep.py`, and prints its seconds.

use std::hint::black_box;
use std::time::Instant;

use striate::io::{Dataset, Picture, ReadOptions, Table};
use striate::ndarray::Array2;
use striate::render::{Examples, Report};
use striate::task::{Denoiser, Inpainter, Labels, Probe, TableClusterer};
use striate::{
    Coder, Dictionary, Hierarchy, Matrix, Node, OnlineHierarchy, Recipe, Sample, Selection, Source,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    println!("{}", time(&Vec::from_iter(words.iter().map(String::as_str)))?);
    Ok(())
}

fn time(words: &[&str]) -> Result<f64> {
    match *words {
        ["nearest", x, features] => {
            let (x, features) = (rows(x)?, rows(features)?);
            best(|| striate::nearest(x.view(), features.view()))
        }
        [coder @ ("omp" | "lasso"), x, atoms, setting, ref mask @ ..] => {
            let (x, atoms) = (rows(x)?, rows(atoms)?);
            let coder = match coder {
                "omp" => Coder::omp(setting.parse()?).selecting(Selection::OrderRecursive),
                _ => Coder::lasso(setting.parse()?),
            };
            let seen =
                mask.first().map(|mask| rows(mask)).transpose()?.map(|m| m.mapv(|v| v > 0.0));
            let x = seen.as_ref().map_or(x.view().into(), |m| Matrix::masked(x.view(), m.view()));
            best(|| Dictionary::new(atoms.view())?.code(x, coder))
        }
        ["fit", x, layer] => {
            let (x, mut recipe) = (rows(x)?, Recipe::default());
            recipe.push_layer(layer)?;
            best(|| Node::fit(&recipe.layers[0].node, x.view(), 0))
        }
        ["train", data, recipe, axes] => {
            let (data, recipe) = (open(data, &[axes])?, Recipe::load(recipe)?);
            best(|| Hierarchy::train(&recipe, &data))
        }
        ["online", clip, recipe, axes] => {
            let (clip, recipe) = (open(clip, &[axes])?.read(0)?, Recipe::load(recipe)?);
            let frames = Vec::from_iter(clip.view().outer_iter().flat_map(Sample::new));
            best(|| {
                let mut online = OnlineHierarchy::new(&recipe, frames[0].shape())?;
                frames.iter().try_for_each(|frame| online.step(frame).map(drop))
            })
        }
        ["read", path] => best(|| Dataset::open(&[path], &Default::default())?.read_all()),
        ["cluster", table, clusters] => {
            let (table, clusters) = (Table::read(table, &Default::default())?, clusters.parse()?);
            best(|| TableClusterer::new(table.values.view(), clusters)?.cluster(0))
        }
        ["denoise", picture, sigma] => {
            let (picture, sigma) = (Picture::open(picture)?, Some(sigma.parse()?));
            best(|| Denoiser { sigma, ..Denoiser::default() }.denoise_picture(&picture))
        }
        ["inpaint", picture, mask] => {
            let (picture, missing) = (Picture::open(picture)?, Picture::open(mask)?.white_pixels());
            best(|| {
                Inpainter { fast: true, ..Inpainter::default() }
                    .inpaint_picture(picture.clone(), missing.view())
            })
        }
        [job, model, data, ref axes @ ..] => {
            with_model(job, &Hierarchy::load(model)?, &open(data, axes)?)
        }
        _ => Err("expected a job and its files".into()),
    }
}

fn with_model(job: &str, model: &Hierarchy, data: &Dataset) -> Result<f64> {
    match job {
        "encode" => best(|| model.encode(data)),
        "reconstruct" => {
            let sample = data.read(0)?;
            best(|| model.reconstruct(model.depth(), &sample))
        }
        "probe" => best(|| {
            let labels = Labels::of(data)?;
            let mut probe = Probe::new(model, data, &labels);
            probe.penalty = Some(0.1);
            probe.score()
        }),
        "report" => {
            let caption = &|index| data.caption(index);
            best(|| Report::new(model, "", Some(Examples { source: data, caption })))
        }
        _ => Err(format!("there is no job {job}").into()),
    }
}

fn open(path: &str, axes: &[&str]) -> Result<Dataset> {
    let axes = axes.first().map(|letters| letters.parse()).transpose()?;
    Ok(Dataset::open(&[path], &ReadOptions { axes, ..ReadOptions::default() })?)
}

fn rows(path: &str) -> Result<Array2<f32>> {
    let rows = open(path, &[])?.read_all()?;
    let values = rows.iter().flat_map(Sample::values).copied().collect();
    Ok(Array2::from_shape_vec((rows.len(), rows[0].values().len()), values)?)
}

/// The best of the runs that fit in 0.4 seconds, as the sweep times everything else.
fn best<T>(mut work: impl FnMut() -> striate::Result<T>) -> Result<f64> {
    let (first, mut best) = (Instant::now(), f64::INFINITY);
    while first.elapsed().as_secs_f64() < 0.4 {
        let start = Instant::now();
        let result = black_box(work()?);
        best = best.min(start.elapsed().as_secs_f64());
        drop(result);
    }
    Ok(best)
}
