//! `decant predownload` on its own: its sources, its endings, and being killed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use decant_live::{Console, Lab, Run, Sample, Tls, decant, eventually};
use object_store::{ObjectStoreExt, aws::AmazonS3Builder};
use serde_json::{Value, json};
use tokio::process::Command;
use zookeeper_client::{Acls, CreateMode};

/// A table of four segments on the servers 1 and 4. No other test has one on server 4 meanwhile.
async fn table_on_four(lab: &Lab, rows: u32) -> Sample {
    lab.sample_on("1 4", "offline", 0, &format!("--days 4 --rows-per-day {rows}")).await
}

fn predownload(lab: &Lab, folder: &Path, options: &str) -> Command {
    let mut command = decant();
    command
        .args(["predownload", "--instance", "east_4", "--controller", &lab.east.controller])
        .args(options.split_whitespace());
    command.arg("--data-dir").arg(folder.join("data")).arg("--status-dir").arg(folder.join("status"));
    command
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn archives(lab: &Lab, table: &Sample) -> Vec<PathBuf> {
    let folder = lab.home.join(format!("east/deep-store/{table}"));
    names(&folder).iter().map(|name| folder.join(name)).collect()
}

/// Every segment that is in place must be exactly what `tar` makes of its archive. Returns how many there are.
async fn whole_segments(lab: &Lab, table: &Sample, folder: &Path) -> usize {
    let place = folder.join(format!("data/{table}_OFFLINE"));
    let reference = tempfile::tempdir().unwrap();
    let segments = Vec::from_iter(names(&place).into_iter().filter(|name| name != "tmp"));
    for name in &segments {
        let archive = lab.home.join(format!("east/deep-store/{table}/{name}"));
        assert!(
            Command::new("tar")
                .arg("-xf")
                .arg(archive)
                .arg("-C")
                .arg(reference.path())
                .status()
                .await
                .unwrap()
                .success()
        );
        assert!(
            Command::new("diff")
                .arg("-r")
                .arg(reference.path().join(name))
                .arg(place.join(name))
                .status()
                .await
                .unwrap()
                .success()
        );
    }
    segments.len()
}

fn ending(run: &Run, folder: &Path) -> (i32, String, String) {
    let [marker] = &names(&folder.join("status"))[..] else { panic!("not one marker after {run:#?}") };
    (run.code, run.json["outcome"].as_str().unwrap().to_owned(), marker.split('_').next().unwrap().to_owned())
}

async fn set_url(lab: &Lab, table: &Sample, archive: &Path, url: &str) {
    let path = format!("/east/PROPERTYSTORE/SEGMENTS/{table}_OFFLINE/{}", archive.file_name().unwrap().display());
    let client = lab.zookeeper().await;
    let mut record: Value = serde_json::from_slice(&client.get_data(&path).await.unwrap().0).unwrap();
    record["simpleFields"]["segment.download.url"] = json!(url);
    client.set_data(&path, record.to_string().as_bytes(), None).await.unwrap();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_killed_or_timed_out_run_leaves_only_whole_segments_and_the_next_goes_on() {
    let lab = Lab::alone().await;
    let folder = tempfile::tempdir().unwrap();
    let table = table_on_four(&lab, 20_000).await;
    let folder = folder.path();
    let place = folder.join(format!("data/{table}_OFFLINE"));
    let before = lab.znodes().await;
    let mut slow = predownload(&lab, folder, "--parallel 1 --bandwidth 150kB").spawn().unwrap();
    let is_midway =
        async || Some(names(&place)).filter(|all| all.len() > 1 && !names(&place.join("tmp")).is_empty()).ok_or(());
    eventually("one segment is in place and the next on its way", is_midway).await;
    slow.kill().await.unwrap();
    assert!((1..4).contains(&whole_segments(&lab, &table, folder).await));

    let late = Run::of(&mut predownload(&lab, folder, "--bandwidth 1kB --max-wait 2s")).await;
    assert_eq!(ending(&late, folder), (1, "out_of_time".into(), "FAILURE".into()));
    let rest = Run::of(&mut predownload(&lab, folder, &format!("--zookeeper {}", lab.zookeeper))).await;
    assert_eq!(ending(&rest, folder), (0, "complete".into(), "SUCCESS".into()));
    assert!(rest.json["kept"].as_u64() > Some(0) && !place.join("tmp").exists());

    fs::write(place.join(&names(&place)[0]).join("v3/creation.meta"), [0; 16]).unwrap();
    assert_eq!(Run::of(&mut predownload(&lab, folder, "")).await.json["fetched"], 1);
    assert_eq!(whole_segments(&lab, &table, folder).await, 4);
    let joined = |znodes: BTreeMap<String, _>| {
        Vec::from_iter(znodes.into_iter().filter(|(path, _)| path.contains("/LIVEINSTANCES")))
    };
    assert_eq!(joined(before), joined(lab.znodes().await));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_peer_stands_in_for_the_deep_store_and_each_ending_is_distinct() {
    let lab = Lab::alone().await;
    let folder = tempfile::tempdir().unwrap();
    let table = table_on_four(&lab, 200).await;
    let folder = folder.path();
    let [gone, cut, moved, _] = &archives(&lab, &table)[..] else { panic!() };
    fs::remove_file(gone).unwrap();
    fs::write(cut, &fs::read(cut).unwrap()[..500]).unwrap();
    fs::rename(moved, folder.join("moved")).unwrap();
    set_url(&lab, &table, moved, &format!("file:{}", folder.join("moved").display())).await;

    let small = Run::of(&mut predownload(&lab, folder, "--max-segment-size 2kB")).await;
    assert_eq!(ending(&small, folder), (1, "partial".into(), "FAILURE".into()));
    assert!(small.json["problems"].to_string().contains("expands beyond the limit of 2.00 kB"), "{small:#?}");
    assert_eq!(Run::of(&mut predownload(&lab, folder, "")).await.code, 0);
    let place = folder.join(format!("data/{table}_OFFLINE"));
    // Only a server's own copy has the index that servers add.
    let is_from_peer =
        |name: &String| fs::read_to_string(place.join(name).join("v3/index_map")).unwrap().contains("inverted_index");
    assert_eq!(Vec::from_iter(names(&place).iter().map(is_from_peer)), [true, true, false, false]);

    let mut stranger = decant();
    stranger
        .args(["predownload", "--instance", "nobody", "--controller", &lab.east.controller, "--data-dir"])
        .arg(folder);
    let stranger = Run::of(stranger.arg("--status-dir").arg(folder.join("status"))).await;
    assert_eq!(ending(&stranger, folder), (2, "hopeless".into(), "NONRETRIABLEFAILURE".into()));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn segments_come_from_a_real_s3_server() {
    let lab = Lab::alone().await;
    let folder = tempfile::tempdir().unwrap();
    let Some(variables) = lab.s3().await else { return };
    let table = table_on_four(&lab, 200).await;
    let folder = folder.path();
    let settings = variables.iter().map(|(key, value)| (key.to_lowercase().parse().unwrap(), value));
    let store = settings.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    let store = store.with_bucket_name("lab").build().unwrap();
    let archives = archives(&lab, &table);
    for (at, archive) in archives.iter().enumerate() {
        store.put(&format!("{table}/day {at}").into(), fs::read(archive).unwrap().into()).await.unwrap();
        set_url(&lab, &table, archive, &format!("s3://lab/{table}/day%20{at}")).await;
    }
    let stored = archives[0].parent().unwrap();
    let hidden = lab.home.join("hidden");
    fs::rename(stored, &hidden).unwrap();
    let run = Run::of(predownload(&lab, folder, "").envs(&variables)).await;
    fs::rename(&hidden, stored).unwrap();
    assert_eq!((run.code, whole_segments(&lab, &table, folder).await), (0, 4), "{run:#?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_rebuild_is_backed_up_to_s3_and_restored_from_there_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let Some(variables) = lab.s3().await else { return };
    let table = lab.sample("offline", 0, "--days 2 --rows-per-day 100").await;
    let console = Console::with(variables).await;
    console.add(&format!("east --controller {}", lab.east.controller)).await;
    let read = || Vec::from_iter(archives(&lab, &table).iter().map(|archive| fs::read(archive).unwrap()));
    let before = read();
    let options = "--backup-to s3://lab/backups/ --apply --accept-warnings";
    let job = console
        .refresh(&table.name, options, |_, schema| crate::refresh::retype(schema, "amount", "LONG"))
        .await
        .verified();
    assert_ne!(read(), before);
    console.run(&format!("restore {} --apply --accept-warnings", job.id())).await.verified();
    assert_eq!((read(), console.has_on_disk("lab-secret-key")), (before, false));
    assert_eq!(lab.east.get(&format!("/schemas/{table}")).await["metricFieldSpecs"][0]["dataType"], "INT");
}

/// Copies what ZooKeeper has of one table into a cluster of the same name, whose one server holds every segment.
/// Its controller is east's behind TLS, and its config gives the tier `cold` a directory. Returns the segments.
async fn cluster_of_its_own(lab: &Lab, table: &Sample, tls: &Tls, cold: &Path) -> Vec<String> {
    let client = lab.zookeeper().await;
    let put = async |path: &str, record: Value| {
        let path = format!("/{table}{path}");
        client.mkdir(&path, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.unwrap();
        client.set_data(&path, record.to_string().as_bytes(), None).await.unwrap();
    };
    let fields = |fields: Value| json!({"simpleFields": fields});
    let (host, port) = tls.address.split_once(':').unwrap();
    let ports = json!({"HELIX_HOST": host, "HELIX_PORT": port, "PINOT_TLS_PORT": port});
    put("/LIVEINSTANCES/Controller_named", json!({})).await;
    put("/CONFIGS/PARTICIPANT/Controller_named", fields(ports)).await;
    put("/CONFIGS/PARTICIPANT/Server_old", json!({})).await;
    let tier = json!({
        "pinot.server.instance.tierConfigs.tierNames": "cold", "pinot.server.instance.tierConfigs.cold.dataDir": cold,
    });
    put(&format!("/CONFIGS/CLUSTER/{table}"), fields(tier)).await;

    let segments = names(&lab.home.join(format!("east/deep-store/{table}")));
    for (segment, tier) in segments.iter().zip([None, Some("cold")]) {
        let path = format!("/PROPERTYSTORE/SEGMENTS/{table}_OFFLINE/{segment}");
        let (bytes, _) = client.get_data(&format!("/east{path}")).await.unwrap();
        let crc = serde_json::from_slice::<Value>(&bytes).unwrap()["simpleFields"]["segment.crc"].take();
        let mut record = fields(json!({"segment.crc": crc}));
        tier.into_iter().for_each(|tier| record["simpleFields"]["segment.tier"] = tier.into());
        put(&path, record).await;
    }
    let layout = Value::from_iter(segments.iter().map(|segment| (segment, json!({"Server_old": "ONLINE"}))));
    put(&format!("/IDEALSTATES/{table}_OFFLINE"), json!({"mapFields": layout})).await;
    segments
}

/// Whether the trace has a sync of the path, and of everything below it.
fn has_synced_all(trace: &str, now: &Path, then: &Path) -> bool {
    trace.lines().any(|line| line == format!("sync {}", then.display()))
        && names(now).iter().all(|name| has_synced_all(trace, &now.join(name), &then.join(name)))
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn from_properties_alone_segments_come_over_tls_and_are_synced_where_the_server_will_look() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2 --rows-per-day 100").await;
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    let tls = Tls::before(lab.east.controller.trim_start_matches("http://"), false).await;
    let segments = cluster_of_its_own(&lab, &table, &tls, &folder.join("cold")).await;
    let shared = format!("pinot.cluster.name={table}\r\npinot.zk.server={}\r\nindex=${{base}}/data\r\n", lab.zookeeper);
    let own = "include=shared.conf\nbase=${env:BASE}\npinot.server.instance.data-dir=${index}\n\
               dynamic.env.config=pinot.server.instance.id\npinot.server.instance.id=SERVER_ID\n";
    for (name, text) in [("shared.conf", &*shared), ("server.conf", own), ("ca.pem", &tls.authority)] {
        fs::write(folder.join(name), text).unwrap();
    }
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/predownload.c"), "-o"]);
    assert!(compile.arg(folder.join("trace.so")).status().await.unwrap().success());
    let run = async |variables: &[(&str, &Path)]| {
        let mut command = decant();
        command.args(["predownload", "--properties", "server.conf", "--ca", "ca.pem", "--status-dir", "status"]);
        command.current_dir(&folder).env("SERVER_ID", "Server_old").env("LD_PRELOAD", folder.join("trace.so"));
        Run::of(command.envs(variables.iter().copied())).await
    };
    let places = [("data", &segments[0]), ("cold", &segments[1])];
    let places = places.map(|(tier, segment)| folder.join(format!("{tier}/{table}_OFFLINE/{segment}")));

    let unknown = run(&[]).await;
    assert!(unknown.code == 2 && unknown.json["problems"].to_string().contains("BASE is not set"), "{unknown:?}");
    let first = run(&[("BASE", &folder)]).await;
    assert_eq!((first.code, &first.json["fetched"]), (0, &json!(2)), "{first:?}");
    for place in &places {
        let (before, after) = first.stderr.split_once(&format!(" to {}\n", place.display())).unwrap();
        let (_, staged) = before.rsplit_once("rename ").unwrap();
        assert!(has_synced_all(before, place, Path::new(staged)), "{first:?}");
        let (before_the_marker, _) = after.split_once("/status/SUCCESS").unwrap();
        for parent in place.ancestors().skip(1).take(3) {
            assert!(before_the_marker.contains(&format!("sync {}\n", parent.display())), "{first:?}");
        }
    }

    let again = run(&[("BASE", &folder)]).await;
    assert_eq!((again.code, &again.json["kept"]), (0, &json!(2)), "{again:?}");
    assert!(places.iter().all(|place| has_synced_all(&again.stderr, place, place)), "{again:?}");
    let failing = run(&[("BASE", &folder), ("SYNC_FAILS_BELOW", &folder.join("cold"))]).await;
    assert_eq!(ending(&failing, &folder), (2, "hopeless".into(), "NONRETRIABLEFAILURE".into()));
}
