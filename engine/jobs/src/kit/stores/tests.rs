use std::{collections::HashSet, fs, path::Path, time::Duration};

use decant_plan::model::{STORE_FORMAT, SnapshotManifest, StoredFile};
use serde_json::Value;

use super::*;

fn store_in(root: &Path) -> SnapshotStore {
    let url = format!("file://{}", root.display());
    SnapshotStore::open(&StoreSettings { name: "vault".into(), url, options: Vec::new() }).unwrap()
}

fn manifest(id: &str, contents: StoredFile) -> SnapshotManifest {
    SnapshotManifest {
        format: STORE_FORMAT,
        id: id.into(),
        cluster: "east".into(),
        table: "orders".into(),
        taken_at: crate::now(),
        created: Default::default(),
        amount: Default::default(),
        expires: false,
        contents,
    }
}

fn backdate(file: &Path, by: Duration) {
    fs::File::options().write(true).open(file).unwrap().set_modified(std::time::SystemTime::now() - by).unwrap();
}

#[tokio::test]
async fn one_changed_byte_is_found_and_a_file_that_was_only_touched_is_whole() {
    let root = tempfile::tempdir().unwrap();
    let store = store_in(root.path());
    let table = store.table("east", "orders");
    let file = table.put_document(&"rows").await.unwrap();
    let on_disk = root.path().join(&file.path);
    let fault = async || store.fault_by_listing(&file, table.files().await.unwrap().get(&file.path)).await.unwrap();
    backdate(&on_disk, Duration::from_secs(60));
    assert_eq!(fault().await, None);
    fs::write(&on_disk, "\"rowz\"").unwrap();
    backdate(&on_disk, Duration::from_secs(30));
    assert_eq!(fault().await, Some(Fault::Damaged));
    assert_eq!(store.read_document::<Value>(&file).await.unwrap(), Err(Fault::Damaged));
    fs::remove_file(&on_disk).unwrap();
    assert_eq!(fault().await, Some(Fault::Missing));
}

#[tokio::test]
async fn a_manifest_that_cannot_be_trusted_is_named_and_not_listed() {
    let root = tempfile::tempdir().unwrap();
    let store = store_in(root.path());
    store.table("east", "orders").put_manifest(&manifest("good", StoredFile::default())).await.unwrap();
    let folder = root.path().join(MANIFESTS).join("east/orders");
    fs::copy(folder.join("good.json"), folder.join("misplaced.json")).unwrap();
    fs::write(folder.join("newer.json"), r#"{"format": 2}"#).unwrap();
    let mut list = store.list(Some("ORDERS")).await.unwrap();
    list.unreadable.sort();
    assert_eq!(Vec::from_iter(list.snapshots.iter().map(|snapshot| &*snapshot.manifest.id)), ["good"]);
    assert!(list.unreadable[0].ends_with("misplaced.json in vault is damaged."), "{list:?}");
    assert!(list.unreadable[1].contains("newer.json in vault has format 2"), "{list:?}");

    fs::write(folder.join("good.json"), "{").unwrap();
    assert_eq!(store.list(None).await.unwrap().unreadable.len(), 3, "it was known, and has changed");
}

#[tokio::test]
async fn a_sweep_spares_a_running_snapshot_until_its_lease_has_lapsed() {
    let root = tempfile::tempdir().unwrap();
    let store = store_in(root.path());
    let table = store.table("east", "orders");
    let needed = table.put_document(&"needed").await.unwrap();
    let neighbour = store.table("east", "orders2").put_document(&"another table's").await.unwrap();
    let foreign = root.path().join(FILES).join("east/orders/notes.json");
    fs::write(&foreign, "").unwrap();
    assert!(table.begin_saving("killed").await.unwrap());
    let unlisted = table.put_document(&"in no manifest yet").await.unwrap();
    let sweep = async || table.sweep("pruner", async { Ok(Some(HashSet::from([needed.path.clone()]))) }).await.unwrap();
    assert_eq!(sweep().await, None);

    backdate(&root.path().join(LEASES).join("east/orders/saving.killed"), Duration::from_secs(3600));
    assert_eq!(Vec::from_iter(sweep().await.unwrap().into_iter().map(|file| file.path)), [unlisted.path]);
    assert!(foreign.exists() && [&needed, &neighbour].iter().all(|file| root.path().join(&file.path).exists()));
}

#[tokio::test]
async fn no_snapshot_begins_during_a_sweep() {
    let root = tempfile::tempdir().unwrap();
    let store = store_in(root.path());
    let table = store.table("east", "orders");
    let meanwhile = async {
        assert!(!table.begin_saving("late").await.unwrap());
        Ok(Some(HashSet::new()))
    };
    assert!(table.sweep("pruner", meanwhile).await.unwrap().is_some());
    assert!(table.begin_saving("late").await.unwrap());
}

#[tokio::test]
async fn pruning_keeps_what_a_rebuild_has_backed_up() {
    let root = tempfile::tempdir().unwrap();
    let store = store_in(root.path());
    let table = store.table("east", "orders");
    let local = root.path().join("archive");
    fs::write(&local, "rows").unwrap();
    let label = Label { kind: decant_plan::model::TableType::Offline, segment: "day/1", crc: Some(7) };
    table.back_up(label, &local).await.unwrap();
    table.put_document(&"needed by nothing").await.unwrap();

    let removed = table.sweep("job", async { Ok(Some(HashSet::new())) }).await.unwrap().unwrap();
    let [sha256] = &table.labelled(label).await.unwrap()[..] else { panic!("one label") };
    assert_eq!((removed.len(), fs::read(root.path().join(table.archive_path(sha256))).unwrap()), (1, b"rows".to_vec()));
    assert_eq!(table.labelled(Label { crc: Some(77), ..label }).await.unwrap(), [""; 0]);
}
