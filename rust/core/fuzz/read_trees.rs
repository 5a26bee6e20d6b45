//! Whatever the reader accepts must predict, expand and be written again.
#![no_main]

use rforest_core::predict::Voting;
use rforest_core::{Compressed, Forest, Matrix, Runner, format};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let mut bytes = [b"RFTS\x02\0\0\0", body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let runner = Runner::new(1);
    let Ok(forest) = format::read(&bytes, &runner).and_then(Forest::new) else { return };
    let again = format::read(&format::write(forest.trees(), &runner).unwrap(), &runner).unwrap();
    assert_eq!(again.len(), forest.trees().len());

    let shape = forest.shape();
    if shape.features.max(shape.width()) > 1000 {
        return;
    }
    let (data, indices, indptr) = (&[f64::NAN, 3.0, -1e300], &[0; 3], &[0, 0, 1, 2, 3]);
    let rows = Matrix::Sparse(Compressed { data, indices, indptr, shape: (4, shape.features) });
    forest.predict(&rows, Voting::Soft, &runner).unwrap();
    forest.predict_classes(&rows, Voting::Hard, &runner).ok();
    forest.apply(&rows, &runner).unwrap();
    forest.importances().unwrap();
    forest.trees().iter().for_each(|tree| drop(tree.expand().unwrap()));
});
