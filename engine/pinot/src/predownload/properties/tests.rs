//! Each expected directory is the one that Pinot 1.5.1's own classes give for the same text.

use decant_plan::model::Release;

use std::{fs, path::PathBuf};

use super::*;
use crate::predownload::{Settings, places};

/// In `text`, DATA and TIERS stand for two long keys, and HERE for the file's folder.
fn read(mut settings: Settings, text: &str) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path().display().to_string();
    let write = |name: &str, text: &str| {
        let text = text.replace("DATA", "pinot.server.instance.dataDir").replace("HERE", &here);
        fs::write(folder.path().join(name), text.replace("TIERS", "pinot.server.instance.tierConfigs")).unwrap();
    };
    fs::create_dir(folder.path().join("sub")).unwrap();
    write("sub/first.conf", "include = second.conf");
    write("sub/second.conf", "DATA=/included");
    write("sub/further.conf", "pinot.server.instance.data-dir=/further");
    write("server.conf", text);
    let variables = [
        ("DIR", "/variable"),
        ("HOME", &format!("{here}/sub")),
        ("PINOT_SERVER_INSTANCE_DATADIR", "/ignored"),
        ("DECANT_JOB_TOKEN", "/own"),
    ];
    let environment = Environment(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
    settings.fill_from(&folder.path().join("server.conf"), environment).map(|()| settings)
}

fn data(text: &str) -> Result<Option<PathBuf>, String> {
    read(Settings::default(), text).map(|settings| settings.data_directory)
}

#[test]
fn the_data_directory_is_the_one_that_pinot_reads() {
    for (text, expected) in [
        ("DATA : /a ", "/a"),
        ("DATA\t/a=b", "/a=b"),
        ("Pinot.Server.Instance.data-dir=/a", "/a"),
        ("pinot.server.instance.DAT_A_DIR=/a", "/a"),
        ("\u{feff}# First\r\nDATA=/a\r\n", "/a"),
        ("x=y\rDATA=/a\r", "/a"),
        ("# a=b\\\nDATA=/a\\\n  ! between\n\n  /b", "/a/b"),
        ("DATA=/caf\\u00E9\\:\\ \\d\\\\", "/café:\\ \\d\\"),
        ("pinot.server.instance.data\\u0044\\ir=/a", "/a"),
        ("other=é ${sys:x}\nDATA=/a", "/a"),
        ("Base=/a\nDATA=${Base}", "/a"),
        ("DATA=${a}/${b}\na=/a\nb=b", "/a/b"),
        ("DATA=${index}\nindex=${base}/index\nbase=/a", "/a/index"),
        ("pinot.server.instance.base=/a\nDATA=${base}/index", "/a/index"),
        ("DATA=${unset:-/a}/index", "/a/index"),
        ("base=/unseen\nDATA=${base:-/a}/index", "/a/index"),
        ("DATA=${env:DIR}/index", "/variable/index"),
        ("DATA=${env:DIR:-/a}", "/variable"),
        ("dynamic.env.config=x, pinot.server.instance.datadir\nx=DIR\nDATA=DIR", "/variable"),
        ("templated=true\ndynamic.env.config=pinot.server.instance.datadir\nDATA=/a", "/a"),
        ("include=sub/first.conf", "/included"),
        ("name=second\nINCLUDE=HERE/sub/${name}.conf", "/included"),
        ("include=file://HERE/sub/second.conf", "/included"),
        ("includeOptional=absent.conf\nDATA=/a", "/a"),
        ("config.paths=HERE/sub/further.conf", "/further"),
        ("config.paths=HERE/sub/further.conf\nDATA=/a", "/a"),
    ] {
        assert_eq!(data(text), Ok(Some(expected.into())), "{text}");
    }
    // Pinot misses a first key after a byte order mark, and a last line that is continued.
    for text in ["\u{feff}DATA=/a", "DATA=/a\\", ""] {
        assert_eq!(data(text), Ok(None), "{text}");
    }
}

#[test]
fn what_pinot_would_misread_or_only_the_server_knows_is_refused() {
    for (text, cause) in [
        ("base=/a\nDATA=${base}/index", "leaves a placeholder"),
        ("DATA=/a/${unset}", "leaves a placeholder"),
        ("DATA=/a/$${b}", "escaped placeholder"),
        ("DATA=${sys:user.home}/index", "only the server can fill in ${sys:…}"),
        ("DATA=${sys:data:-/a}", "only the server"),
        ("DATA=${env:UNSET:-/a}", "UNSET is not set here"),
        ("DATA=${env:DECANT_JOB_TOKEN}", "Decant's own"),
        ("dynamic.env.config=pinot.server.instance.datadir\nDATA=DECANT_JOB_TOKEN", "Decant's own"),
        ("dynamic.env.config=pinot.server.instance.datadir\nDATA=/a", "not set here"),
        ("dynamic.env.config=DATA\nDATA=DIR", "lower case"),
        ("a=${b}\nb=${a}\nDATA=${a}", "refers to itself"),
        ("a=/a\na=/b\nDATA=${a}", "more than once"),
        ("DATA=/a\nDATA=/b", "more than once"),
        ("DATA=/a\ninclude=sub/second.conf", "more than once"),
        ("DATA=/a\npinot.server.instance.data_dir=/b", "another spelling"),
        ("DATA=index", "no absolute path"),
        ("DATA=\"/a\"", "no absolute path"),
        ("DATA=", "no absolute path"),
        ("DATA=/café", "UTF-8"),
        ("a=1\nb=C:\\users", "line 2"),
        ("include=absent.conf\nDATA=/a", "cannot be read"),
        ("include=server.conf", "includes itself"),
        ("includeoptional=second.conf\nDATA=/a", "might take"),
        ("includeoptional=${later}\nlater=a\nDATA=/a", "nothing above it sets"),
        ("config.paths=classpath:more.conf\nDATA=/a", "absolute path"),
    ] {
        let refusal = data(text).unwrap_err();
        assert!(refusal.contains(cause), "{text}: {refusal}");
    }
}

#[test]
fn a_tier_has_a_directory_if_it_is_listed_in_the_file_or_in_the_clusters_config() {
    let cold = |text: &str, cluster: &[(&str, &str)]| {
        let config = cluster.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let properties = read(Settings::default(), text).unwrap().properties.unwrap().with_cluster_config(&config);
        places::tier_directory(&properties, "Cold_1", Release::V1_4)
    };
    let fallback = "pinot.server.instance.defaultTierConfigs.dataDir=/any";
    for (text, expected) in [
        ("TIERS.tierNames=hot, Cold_1\nTIERS.cold1.dataDir=/cold", Some("/cold")),
        ("TIERS.tierNames=hot\nTIERS.tierNames=Cold_1\nTIERS.Cold_1.dataDir=${env:DIR}", Some("/variable")),
        ("TIERS.Cold_1.dataDir=/cold", None),
        ("TIERS.tierNames=cold_1\nTIERS.Cold_1.dataDir=/cold", None),
        (fallback, Some("/any")),
        (&format!("{fallback}\nTIERS.tierNames=Cold_1\nTIERS.Cold_1.dataDir="), None),
    ] {
        assert_eq!(cold(text, &[]), Ok(expected.map(PathBuf::from)), "{text}");
    }
    let with_fallback = read(Settings::default(), fallback).unwrap().properties.unwrap();
    assert!(places::tier_directory(&with_fallback, "Cold_1", Release::V1_3).unwrap_err().contains("before 1.4"));
    let around = cold("TIERS.tierNames=Cold_1\nTIERS.Cold_1.dataDir=${env:DIR}/cold", &[]);
    assert!(around.unwrap_err().contains("only if nothing is around it"));

    let cluster = [
        ("pinot.all.instance.tierConfigs.tierNames", "Cold_1"),
        ("pinot.server.instance.tierConfigs.Cold_1.dataDir", "/cluster"),
    ];
    assert_eq!(cold("", &cluster), Ok(Some("/cluster".into())));
    assert_eq!(cold("TIERS.Cold_1.dataDir=/own", &cluster), Ok(Some("/own".into())));
}

#[test]
fn a_flag_stands_in_for_what_cannot_be_read_and_no_refusal_quotes_a_secret() {
    let flags = || Settings { data_directory: Some("/mine".into()), ..Settings::default() };
    let settings = read(flags(), "DATA=${sys:data}\nhost=h\npinot.server.netty.host=${host}.local").unwrap();
    assert_eq!(settings.data_directory, Some("/mine".into()));
    assert_eq!(settings.instance.as_deref(), Some("Server_h.local_8098"));
    for (text, remedy) in [
        ("pinot.server.instance.id=${env:ID}\npinot.server.netty.host=h", "--instance"),
        ("pinot.server.instance.auth.token=hunter2${x}", "--secret-file"),
        ("pinot.server.storage.factory.s3.secretKey=${env:KEY:-hunter2}", "AWS_SECRET_ACCESS_KEY"),
        ("pinot.zk.server=${sys:zk}", "--controller"),
    ] {
        let refusal = read(flags(), text).err().unwrap();
        assert!(refusal.contains(remedy) && !refusal.contains("hunter2"), "{refusal}");
    }
}
