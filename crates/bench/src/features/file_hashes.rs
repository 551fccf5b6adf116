//! A real job: the SHA-256 of each file in a tree, in the order of a walk.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::feature::{BY_HAND, Feature};
use super::trial::Trial;
use crate::flags::Flags;
use crate::pools::Pool as _;

type Hash = [u8; 32];

pub static ROWS: &[Feature] = &[Feature {
    name: "hash-files",
    title: "SHA-256 of 2,000 cached files of 256 B to 64 KB",
    tasks: 2_000,
    own: |t| {
        let pool = t.steady();
        hashed(t, |files| {
            let tasks: Vec<_> = files.map(|file| pool.submit(|| file.hash())).collect();
            tasks.into_iter().map(|task| task.join().unwrap()).collect()
        })
    },
    peers: &[
        ("rayon", |t| {
            let pool = t.rayon();
            hashed(t, |files| {
                let files: Vec<_> = files.collect();
                pool.install(|| files.into_par_iter().map(|file| file.hash().unwrap()).collect())
            })
        }),
        (BY_HAND, |t| {
            let pool = t.plain();
            hashed(t, |files| {
                let tasks: Vec<_> = files.map(|file| pool.submit_any(|| file.hash())).collect();
                tasks.into_iter().map(|task| task.recv().unwrap().unwrap()).collect()
            })
        }),
    ],
}];

struct File {
    path: PathBuf,
    flags: Flags,
    index: usize,
}

impl File {
    fn hash(self) -> io::Result<Hash> {
        self.flags.task(self.index)();
        Ok(Sha256::digest(fs::read(self.path)?).into())
    }
}

/// Times the walk too, since a pool can overlap it with the hashing.
fn hashed(
    trial: Trial,
    hash_all: impl Fn(&mut dyn Iterator<Item = File>) -> Vec<Hash>,
) -> Vec<f64> {
    let root = tempfile::tempdir().expect("no temporary directory");
    let expected: io::Result<Vec<_>> = (0..trial.tasks).map(|i| write(root.path(), i)).collect();
    let expected = expected.expect("cannot write the files");
    trial.time(|flags| {
        let entries = WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap);
        let mut files = (entries.filter(|entry| entry.file_type().is_file()).zip(0..))
            .map(|(entry, index)| File { path: entry.into_path(), flags: flags.clone(), index });
        assert!(hash_all(&mut files) == expected, "wrong hashes");
    })
}

/// The names sort as the indices do.
fn write(root: &Path, index: usize) -> io::Result<Hash> {
    let directory = root.join(format!("{:03}/{}", index / 200, index / 20 % 10));
    let contents = (index as u64).to_le_bytes().repeat(32 << (index % 9));
    fs::create_dir_all(&directory)?;
    fs::write(directory.join(format!("{:02}", index % 20)), &contents)?;
    Ok(Sha256::digest(contents).into())
}
