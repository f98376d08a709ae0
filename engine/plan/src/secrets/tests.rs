use proptest::prelude::*;
use serde_json::json;

use super::*;

#[test]
fn every_known_kind_of_key_is_masked() {
    for key in [
        "ssl.keystore.password",
        "clientSecret",
        "authToken",
        "gcpCredentials",
        "kerberos.keytab",
        "sasl.jaas.config",
        "accessKey",
        "input.fs.prop.jsonKey",
        "API_KEY",
        "stream.kafka.ssl.client.key",
        "ssl.keystore.key",
        "schema.registry.basic.auth.user.info",
        "header.Authorization",
    ] {
        assert_eq!(mask(&json!({"a": [{key: "hunter2"}]})), json!({"a": [{key: MASK}]}), "{key}");
    }
}

#[test]
fn ordinary_settings_stay_readable() {
    let config = json!({
        "stream.kafka.broker.list": "kafka-1:9092,kafka-2:9092",
        "primaryKeyColumns": ["id"],
        "url": "https://registry:8081/path?format=avro",
        "spaced": "{ \"a\": 1 }",
    });
    assert_eq!(mask(&config), config);
}

#[test]
fn a_placeholder_shows_its_name_but_not_its_default() {
    let masked = mask(&json!({"password": "${KAFKA_PW}", "token": "${T:hunter2}", "url": "${DB_PASSWORD:hunter2}"}));
    assert_eq!(masked, json!({"password": "${KAFKA_PW}", "token": "${T:••••••}", "url": "${DB_PASSWORD:••••••}"}));
}

#[test]
fn secrets_inside_text_are_masked() {
    for (text, expected) in [
        ("https://ann:p@ss@host/x", "https://ann:••••••@host/x"),
        ("https://host/x?a=1&sig=abc%3D&b=2", "https://host/x?a=1&sig=••••••&b=2"),
        ("jdbc:x://h;user=a;Password=abc;ssl=true", "jdbc:x://h;user=a;Password=••••••;ssl=true"),
        ("Authorization: Bearer abc.def sent", "Authorization: •••••• sent"),
        (r#"Login required password="a b\"c";"#, r#"Login required password="••••••";"#),
        (r#"bad json: {"token" : "abc\\", "a": 1"#, r#"bad json: {"token" : "••••••", "a": 1"#),
        (r#"{\"secret\":\"a\\\"b\",\"c\":1}"#, r#"{\"secret\":\"••••••\",\"c\":1}"#),
        (r#"cut off: "password":"abc"#, r#"cut off: "password":"••••••"#),
    ] {
        assert_eq!(mask_text(text), expected);
        assert_eq!(mask_text(expected), expected);
    }
}

#[test]
fn an_edit_beside_a_secret_in_embedded_json_keeps_the_secret() {
    let real = json!({"props": r#"{"user":"a","password":"hunter2"}"#});
    assert_eq!(mask(&real), json!({"props": r#"{"user":"a","password":"••••••"}"#}));
    let edited = json!({"props": r#"{"user":"b","password":"••••••"}"#});
    assert_eq!(unmask(&edited, &real), json!({"props": r#"{"user":"b","password":"hunter2"}"#}));
}

#[test]
fn a_mask_that_moved_is_not_filled() {
    let real = json!({"password": "hunter2", "url": "https://a:hunter2@old"});
    let filled = unmask(&json!({"token": MASK, "url": "https://a:••••••@new", "password": MASK}), &real);
    assert_eq!(masked_paths(&filled), ["token", "url"]);
    assert_eq!(filled["password"], "hunter2");
}

#[test]
fn a_reply_that_quotes_a_secret_without_its_key_is_masked() {
    assert_eq!(mask_reply("Cannot parse hunter2", &json!({"a": {"token": "hunter2"}})), "Cannot parse ••••••");
}

fn config_with_secrets() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        "[ -~]{0,8}".prop_map(|tail| json!({"password": format!("HUNTER{tail}")})),
        "[a-z]{1,8}".prop_map(|user| json!(format!("https://{user}:HUNTER@host"))),
        "[a-z ]{0,8}".prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner.clone(), 0..3).prop_map(Value::from_iter),
            inner.prop_map(|value| json!({"a": value}).to_string().into()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn masking_hides_every_secret_and_unmasking_restores_it(config in config_with_secrets()) {
        let masked = mask(&config);
        prop_assert!(!masked.to_string().contains("HUNTER"));
        prop_assert!(!mask_text(&config.to_string()).contains("HUNTER"));
        prop_assert_eq!(unmask(&masked, &config), config);
    }

    #[test]
    fn any_text_can_be_masked_twice_to_no_further_effect(text in r#"(token|é|[a=: "'\\@/&]){0,12}"#) {
        let once = mask_text(&text);
        prop_assert_eq!(mask_text(&once), once);
    }
}

#[test]
fn a_mask_is_filled_from_its_own_stream() {
    let stream = |topic: &str, password: &str| json!({"stream.kafka.topic.name": topic, "password": password});
    let real = json!([stream("a", "one"), stream("b", "two")]);
    assert_eq!(unmask(&json!([stream("b", MASK)]), &real), json!([stream("b", "two")]));
    assert_eq!(
        unmask(&json!([stream("b", MASK), stream("c", MASK)]), &real),
        json!([stream("b", "two"), stream("c", MASK)])
    );
    assert_eq!(
        unmask(&json!([stream("c", MASK), stream("b", MASK)]), &real),
        json!([stream("c", "one"), stream("b", "two")])
    );
}
