use super::*;

fn resolve(text: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("decant.toml");
    std::fs::write(&config, text).unwrap();
    let flags = Flags { location: Location { data: None, config: Some(config) }, ..Flags::default() };
    flags.resolve_with(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())))
}

#[test]
fn addresses_are_read_as_typed() {
    for text in ["127.0.0.1:80", " 80 ", ":80", "http://127.0.0.1:80/", "LOCALHOST:80"] {
        assert_eq!(address::listen(Some(text)), Ok(([127, 0, 0, 1], 80).into()), "{text}");
    }
    assert!(address::listen(Some("127.0.0.1")).unwrap_err().contains("with a port"));
    let public = PublicUrl { origin: "https://ops.example".into(), prefix: "/tools/decant".into() };
    assert_eq!(" HTTPS://Ops.Example:443/tools/decant/ ".parse(), Ok(public));
    assert!("https://ops.example/a;b".parse::<PublicUrl>().is_err());
}

#[test]
fn whatever_lets_others_in_needs_sign_in() {
    let needs = |text| resolve(text, &[]).unwrap().needs_sign_in();
    assert!(!needs("") && !needs("listen = '[::1]:80'"));
    let provider = "[oidc]\nissuer = 'https://id.example'\nclient_id = 'decant'\nroles = { ops = 'admin' }";
    for text in ["listen = '0.0.0.0:80'", "public_url = 'http://localhost'", "trusted_proxies = '127.0.0.1'", provider]
    {
        assert!(needs(text), "{text}");
    }
}

#[test]
fn variables_win_over_a_file_whose_paths_are_relative_to_it() {
    let text = "\u{feff}listen = '80'\r\ndata = 'state'\r\n[clusters.Prod-East]\r\ncontrollers = ['a']\r\nmode = 'Read only'\r\n";
    let variables =
        [("DECANT_LISTEN", "81"), ("DECANT_CLUSTERS__PROD_EAST__CONTROLLERS", "b, c"), ("DECANT_PORT", "x")];
    let Settings { listen, engine, .. } = resolve(text, &variables).unwrap();
    assert!(listen.port() == 81 && engine.data.is_absolute() && engine.data.ends_with("state"));
    let [cluster] = &engine.clusters[..] else { panic!("one cluster is declared") };
    assert_eq!((&*cluster.name, cluster.mode), ("Prod-East", Some(decant_jobs::Mode::ReadOnly)));
    assert_eq!(cluster.controllers, ["b", "c"]);
}

#[test]
fn a_mistake_is_located_and_no_secret_is_quoted() {
    let error = |text, variables| resolve(text, variables).err().unwrap();
    assert!(error("\nlisen = '80'", &[]).contains("line 2: unknown field `lisen`"));
    assert!(error("", &[("DECANT_OIDC__SECRET", "x")]).starts_with("DECANT_OIDC__SECRET: unknown field"));
    assert!(error("keep_history = '90'", &[]).starts_with("keep_history: Give a time"));
    for text in
        ["[oidc]\nclient_secret = 4711", "[webhooks]\nchat = 'https://a/4711'", "[webhooks.chat]\nurl = 'ftp://a/4711'"]
    {
        assert!(!error(text, &[]).contains("4711"), "{text}");
    }
}

#[test]
fn a_schedule_reads_alike_from_a_file_and_from_variables_and_needs_its_store() {
    let store = "[stores.Vault]\nurl = 's3://bucket/pinot'\n";
    let schedule =
        "[snapshots.nightly]\ncluster = 'east'\nstore = 'vault'\ntables = ['orders_REALTIME']\nevery = '1d'\n";
    let from_file = resolve(&format!("{store}{schedule}keep = 7\ncommit = true"), &[]).unwrap().engine.snapshots;
    let variables = [("DECANT_SNAPSHOTS__NIGHTLY__KEEP", "7"), ("DECANT_SNAPSHOTS__NIGHTLY__COMMIT", "TRUE")];
    assert_eq!(from_file, resolve(&format!("{store}{schedule}"), &variables).unwrap().engine.snapshots);
    assert_eq!((&*from_file[0].store, &*from_file[0].tables[0], from_file[0].keep), ("Vault", "orders", Some(7)));

    let error = |text: &str| resolve(text, &[]).err().unwrap();
    assert!(error(schedule).starts_with("snapshots.nightly: Its store must be in the settings"));
    assert!(error(&format!("{store}{schedule}keep = 0")).contains("Give keep a number"));
    assert!(error("[stores.vault]").starts_with("stores.vault: Give a url"));
}

#[test]
fn the_packaged_example_is_valid_with_and_without_its_comments() {
    let example = include_str!("../../../packaging/decant.toml");
    assert!(!resolve(example, &[]).unwrap().needs_sign_in());
    let whole = resolve(&example.replace("\n#:", "\n"), &[]).unwrap();
    assert!(whole.provider.is_some() && whole.tls.is_some() && whole.webhooks.len() == 1);
}

#[test]
fn a_restarter_has_one_way_and_finds_its_files_beside_the_settings() {
    let way =
        |text: &str| resolve(&format!("[restarters.a]\n{text}"), &[]).map(|all| all.engine.restarters[0].way.clone());
    let Ok(decant_jobs::RestartWay::Command(command)) = way("command = ['./restart', 'a b']") else { panic!() };
    assert!(command[0].starts_with('/') && command[1] == "a b", "{command:?}");
    assert_eq!(way("command = ['ssh']"), Ok(decant_jobs::RestartWay::Command(vec!["ssh".to_owned()])));
    assert!(way("command = 'ssh host restart'").unwrap_err().contains("a list"));
    for text in ["", "command = []", "command = ['a']\nkubernetes = { namespace = 'a' }"] {
        assert!(way(text).unwrap_err().starts_with("restarters.a: Give it either"), "{text}");
    }
    assert!(way("kubernetes = { namespace = 'a/b' }").unwrap_err().contains("namespace"));
}
