//! Trees as bytes. `docs/format.md` is the specification; whatever changes here must still read old files.
//!
//! Neighbouring numbers of one field are alike where neighbouring fields of one node are not. So the trees
//! are taken apart into one stream of words for each [`Field`], and each byte of a stream's words is
//! compressed on its own. Runs of trees form chunks, which are written and read in parallel.

mod counts;
mod links;
mod palette;
mod streams;
#[cfg(test)]
mod tests;
mod trees;
mod wire;

use std::sync::Arc;

use palette::Palette;
use streams::{Field, Streams};
use wire::{Reader, Writer};

use crate::error::{Error, Result, with_room};
use crate::run::Runner;
use crate::{MAX_CLASSES, Shape, Tree, ensure};

const MAGIC: &[u8; 4] = b"RFTS";
const VERSION: u32 = 2;
/// A chunk ends once it has this many leaves: enough to compress well, few enough to stay in the cache.
const CHUNK_LEAVES: usize = 1 << 15;
/// The palettes come from at most this many trees. So many bootstraps hold nearly every row twice.
const PALETTE_TREES: usize = 6;
/// Nanoseconds, roughly.
const WORK_PER_LEAF: usize = 100;
const WORK_PER_BYTE: usize = 20;

/// The trees of one forest.
pub fn write(trees: &[Arc<Tree>], runner: &Runner) -> Result<Vec<u8>> {
    ensure!(!trees.is_empty(), "a forest needs a tree");
    let shape = trees[0].shape();
    let work = |trees: &[Arc<Tree>]| trees.iter().map(|tree| tree.leaf_count() * WORK_PER_LEAF).sum();

    let sample = &trees[..trees.len().min(PALETTE_TREES)];
    let mut streams = Streams::default();
    sample.iter().try_for_each(|tree| trees::take_apart(tree, &mut streams))?;
    let palettes = runner.map(Field::POOLED.len(), work(sample), |_: &mut (), index, _| {
        Palette::of(streams.get(Field::POOLED[index]))
    })?;
    drop(streams);

    let chunks = chunks_of(trees)?;
    let packed = runner.map(chunks.len(), work(trees), |streams: &mut Streams, index, progress| {
        streams.clear();
        chunks[index].iter().try_for_each(|tree| trees::take_apart(tree, streams))?;
        let mut writer = Writer::default();
        writer.number(chunks[index].len())?;
        streams.write(&palettes, &mut writer, progress)?;
        Ok(writer.finish())
    })?;

    let mut writer = Writer::default();
    writer.raw(MAGIC)?;
    writer.raw(&VERSION.to_le_bytes())?;
    [shape.features, shape.outputs, shape.classes.len()]
        .iter()
        .chain(&shape.classes)
        .try_for_each(|&count| writer.number(count))?;
    palettes.iter().try_for_each(|palette| writer.words(palette.words()))?;
    writer.number(packed.len())?;
    packed.iter().try_for_each(|chunk| writer.number(chunk.len()))?;
    let mut bytes = writer.finish();
    bytes.try_reserve_exact(packed.iter().map(Vec::len).sum::<usize>() + size_of::<u32>())?;
    packed.into_iter().for_each(|chunk| bytes.extend(chunk));
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

/// The inverse of [`write`]. Any other bytes give an error, or else trees that are safe to use.
pub fn read(bytes: &[u8], runner: &Runner) -> Result<Vec<Arc<Tree>>> {
    let (version, body) = checked_body(bytes)?;
    let mut reader = Reader::new(body);
    let shape = Arc::new(read_shape(&mut reader)?);
    let mut palettes = Field::POOLED.map(|_| Vec::new());
    palettes.iter_mut().try_for_each(|palette| reader.words(palette))?;
    let lengths = reader.numbers()?;
    let mut chunks = with_room(lengths.len())?;
    for length in lengths {
        chunks.push(reader.raw(length)?);
    }
    ensure!(reader.is_empty(), "there are bytes after the last tree");

    let grouped = runner.map(
        chunks.len(),
        bytes.len().saturating_mul(WORK_PER_BYTE),
        |streams: &mut Streams, index, progress| {
            let mut reader = Reader::new(chunks[index]);
            let count = reader.number()?;
            streams.read(&palettes, &mut reader, progress)?;
            let (mut cursors, mut trees) = (streams.cursors(), Vec::new());
            for _ in 0..count {
                trees.try_reserve(1)?;
                trees.push(Arc::new(Tree::new(
                    trees::put_together(&mut cursors, &shape, version)?,
                    Arc::clone(&shape),
                )?));
            }
            ensure!(reader.is_empty() && cursors.is_empty(), "a chunk holds more than its trees");
            Ok(trees)
        },
    )?;
    let mut trees = with_room(grouped.iter().map(Vec::len).sum())?;
    trees.extend(grouped.into_iter().flatten());
    ensure!(!trees.is_empty(), "a forest needs a tree");
    Ok(trees)
}

fn chunks_of(trees: &[Arc<Tree>]) -> Result<Vec<&[Arc<Tree>]>> {
    let (mut chunks, mut start, mut leaves) = (with_room(trees.len())?, 0, 0);
    for (index, tree) in trees.iter().enumerate() {
        leaves += tree.leaf_count();
        if leaves >= CHUNK_LEAVES || index + 1 == trees.len() {
            chunks.push(&trees[start..=index]);
            (start, leaves) = (index + 1, 0);
        }
    }
    Ok(chunks)
}

/// The version, and what lies between it and the checksum.
fn checked_body(bytes: &[u8]) -> Result<(u32, &[u8])> {
    let foreign = || Error::Invalid("these are not the bytes of a forest".into());
    let (covered, checksum) = bytes.split_last_chunk().ok_or_else(foreign)?;
    let (version, body) =
        covered.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(foreign)?;
    let version = u32::from_le_bytes(*version);
    ensure!(
        (1..=VERSION).contains(&version),
        "the trees are in format {version}, and this version of rforest reads formats up to {VERSION}"
    );
    ensure!(crc32fast::hash(covered) == u32::from_le_bytes(*checksum), "the checksum of the trees is wrong");
    Ok((version, body))
}

fn read_shape(reader: &mut Reader) -> Result<Shape> {
    let shape = Shape { features: reader.number()?, outputs: reader.number()?, classes: reader.numbers()? };
    let classes = shape.classes.is_empty() || shape.classes.len() == shape.outputs;
    let classes = classes && shape.classes.iter().all(|count| (1..=MAX_CLASSES).contains(count));
    let sound = classes
        && (1..=crate::MAX_COLUMNS).contains(&shape.features)
        && (1..=i32::MAX as usize).contains(&shape.width());
    ensure!(sound, "the numbers of features, outputs and classes are out of range");
    Ok(shape)
}
