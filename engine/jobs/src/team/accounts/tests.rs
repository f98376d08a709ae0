use std::net::IpAddr;

use super::*;
use crate::DataDirectory;

const PASSWORD: &str = "a long enough password";
const HERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

async fn with_admin() -> (tempfile::TempDir, Accounts, Caller) {
    let data = tempfile::tempdir().unwrap();
    let accounts = DataDirectory::new(data.path()).accounts().await.unwrap();
    let link = accounts.invite_first_admin().await.unwrap().unwrap();
    assert!(
        accounts.accept_invitation(&link, "first", "short", HERE).await.is_err(),
        "a mistake does not spend the link"
    );
    let session = accounts.accept_invitation(&link, " First ", PASSWORD, HERE).await.unwrap();
    assert!(accounts.accept_invitation(&link, "second", PASSWORD, HERE).await.is_err());
    let admin = accounts.of_session(&session, Channel::Api).await.unwrap().unwrap();
    (data, accounts, admin)
}

#[tokio::test]
async fn guessing_is_throttled_without_locking_the_owner_out() {
    let (_data, accounts, _) = with_admin().await;
    let guesser = "192.0.2.1".parse().unwrap();
    for _ in 0..10 {
        assert!(matches!(accounts.sign_in("first", "a guess", guesser).await, Err(Error::Unidentified(_))));
    }
    assert!(matches!(accounts.sign_in("FIRST", PASSWORD, guesser).await, Err(Error::TooOften(_))));
    assert!(accounts.sign_in("FIRST ", PASSWORD, HERE).await.is_ok());
}

#[tokio::test]
async fn a_token_follows_its_account_until_it_expires_or_is_revoked_and_is_not_stored() {
    let (data, accounts, admin) = with_admin().await;
    let user = accounts.add(&admin, "user", &Role::Viewer).await.unwrap().caller(Channel::Api);
    assert!(accounts.make_token(&admin, "user", "theirs", None).await.is_err());
    let make = async |life| accounts.make_token(&user, "user", "script", Some(life)).await.unwrap();
    let role = async |token: &str| accounts.of_api_token(token, Channel::Api).await.unwrap().map(|caller| caller.role);
    let (record, revoked) = make("never").await;
    let (_, kept) = make("1d").await;
    let expired = accounts.issue(TokenKind::Api, Some("user"), "old", Some(chrono::TimeDelta::zero())).await.unwrap().1;
    accounts.set_role(&admin, "USER", &Role::Operator).await.unwrap();
    accounts.revoke_token(&user, &record.id).await.unwrap();
    assert_eq!([role(&revoked).await, role(&expired).await, role(&kept).await], [None, None, Some(Role::Operator)]);
    assert_eq!(accounts.of_session(&kept, Channel::Api).await.unwrap(), None);

    let theirs = accounts.make_token(&admin, "first", "own", None).await.unwrap().0;
    assert!(accounts.revoke_token(&user, &theirs.id).await.is_err());
    for file in data.path().read_dir().unwrap() {
        let text = String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned();
        assert!(!text.contains(&kept) && !text.contains(PASSWORD));
    }
    accounts.remove(&admin, "user").await.unwrap();
    assert_eq!(role(&kept).await, None);
}

#[tokio::test]
async fn a_new_password_ends_other_sessions_and_the_last_admin_stays() {
    let (_data, accounts, admin) = with_admin().await;
    let other = accounts.sign_in("first", PASSWORD, HERE).await.unwrap();
    assert!(accounts.change_password(&admin, "wrong", "another long password").await.is_err());
    accounts.change_password(&admin, PASSWORD, "another long password").await.unwrap();
    assert_eq!(accounts.of_session(&other, Channel::Api).await.unwrap(), None);
    assert!(
        accounts.remove(&admin, "first").await.is_err()
            && accounts.set_role(&admin, "first", &Role::Viewer).await.is_err()
    );
    assert_eq!(accounts.invite_first_admin().await.unwrap(), None);
}

#[tokio::test]
async fn the_provider_cannot_take_over_a_local_account_and_its_groups_decide_each_time() {
    let (_data, accounts, _) = with_admin().await;
    let enter = async |names: &[&str], role| accounts.sign_in_external("subject", names, role, HERE).await;
    assert!(matches!(enter(&["first", "local"], Some(Role::Viewer)).await, Err(Error::Blocked(_))));
    let session = enter(&["first", "first@example.com"], Some(Role::Admin)).await.unwrap();
    enter(&["renamed"], Some(Role::Viewer)).await.unwrap();
    let caller = accounts.of_session(&session, Channel::Api).await.unwrap().unwrap();
    assert_eq!((&*caller.name, &caller.role), ("first@example.com", &Role::Viewer));
    assert!(accounts.make_token(&caller, &caller.name, "script", Some("never")).await.is_err());
    assert!(accounts.sign_in(&caller.name, "", HERE).await.is_err());
    assert!(matches!(enter(&["renamed"], None).await, Err(Error::Forbidden(_))));
    assert_eq!(accounts.of_session(&session, Channel::Api).await.unwrap(), None);
}
