//! Where a relay's store is: in its data directory, or in the database of `database_url`. One node
//! key must sign one log, so whatever would start a second is refused here.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use beacon_relay_protocol::{Digest, SecretKey};

use crate::{
    DataDir, Role,
    config::ConfigFile,
    store::{Engine, Fingerprint, Reader, Sqlite, Store, StoreError},
};

pub async fn open_store(data_dir: &DataDir, config_file: &ConfigFile) -> Result<Store> {
    let engine = engine(data_dir, config_file)?;
    let store = Store::open(engine.clone()).with_context(|| engine.to_string())?;
    if engine.is_shared() {
        let own = fingerprints(data_dir)?;
        let introduce = store.write(move |tx| match tx.differing_file(&own)? {
            None => tx.keep_fingerprints(&own).map(|()| None),
            differing => Ok(differing),
        });
        refuse(introduce.await?, data_dir, &*engine)?;
    }
    Ok(store)
}

/// After a reload. A process that still has the old token is then refused at its next start.
pub async fn replace_tokens(
    store: &Store,
    data_dir: &DataDir,
    changed: &BTreeSet<String>,
) -> crate::store::Result<()> {
    if !store.is_shared() {
        return Ok(());
    }
    let mut own = fingerprints(data_dir).map_err(|it| StoreError::Failed(format!("{it:#}")))?;
    own.retain(|it| changed.contains(it.file));
    store.write(move |tx| tx.replace_fingerprints(&own)).await
}

pub fn open_reader(data_dir: &DataDir, config_file: &ConfigFile) -> Result<Reader> {
    let engine = engine(data_dir, config_file)?;
    // A reader needs no token, but evidence must be signed with the log's own key.
    let own: Vec<_> = data_dir.node_key().iter().map(|key| key_fingerprint(key.first())).collect();
    existing(&engine, data_dir, &own)?.with_context(|| match engine.is_shared() {
        true => format!("there is no store in {engine}; is database_url right?"),
        false => format!("there is no store at {engine}; is --data-dir right?"),
    })
}

/// Fails if the store, should there be one yet, would not let this data directory in.
pub fn check(data_dir: &DataDir, config_file: &ConfigFile) -> Result<()> {
    existing(&engine(data_dir, config_file)?, data_dir, &fingerprints(data_dir)?).map(drop)
}

fn existing(
    engine: &Arc<dyn Engine>,
    data_dir: &DataDir,
    own: &[Fingerprint],
) -> Result<Option<Reader>> {
    if !engine.holds_store().with_context(|| engine.to_string())? {
        return Ok(None);
    }
    let reader = Reader::new(engine.clone());
    if engine.is_shared() {
        let differing = reader.read(|db| db.differing_file(own));
        refuse(differing.with_context(|| engine.to_string())?, data_dir, &**engine)?;
    }
    Ok(Some(reader))
}

/// What the SQLite file is called once its contents are in PostgreSQL.
pub fn moved_file(data_dir: &DataDir) -> PathBuf {
    data_dir.store_file().with_extension("db.moved")
}

fn engine(data_dir: &DataDir, config_file: &ConfigFile) -> Result<Arc<dyn Engine>> {
    let (file, moved) = (data_dir.store_file(), moved_file(data_dir));
    match config_file.database()? {
        Some(_) if file.exists() => bail!(
            "database_url is set, but the store is {}; `beacon-relay move-store` moves it",
            file.display()
        ),
        Some(database) => Ok(database),
        None if moved.exists() => bail!(
            "the store was moved to PostgreSQL, as {} shows; set database_url",
            moved.display()
        ),
        None => Ok(Arc::new(Sqlite::new(&file))),
    }
}

/// A token is hashed under the node key, so that the database gives no way to guess at it.
pub fn fingerprints(data_dir: &DataDir) -> Result<Vec<Fingerprint>> {
    // The first key, so that a rotation changes none of these.
    let key = data_dir.node_key()?.first().clone();
    let of_token = |role: Role| {
        let signed = key.sign(format!("beacon-relay token {}", data_dir.token(role)?).as_bytes());
        Ok(Fingerprint { file: role.token_file(), value: Digest::of(signed).to_string() })
    };
    [Ok(key_fingerprint(&key))].into_iter().chain(Role::ALL.map(of_token)).collect()
}

fn key_fingerprint(key: &SecretKey) -> Fingerprint {
    Fingerprint { file: "node.key", value: key.public_key().to_string() }
}

fn refuse(differing: Option<&str>, data_dir: &DataDir, engine: &dyn Engine) -> Result<()> {
    let Some(file) = differing else { return Ok(()) };
    bail!(
        "{} differs from the one that the store in {engine} is used with; \
         copy it from another of the relay's processes",
        data_dir.path().join(file).display()
    )
}
