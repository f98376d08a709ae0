//! Encrypts what must not lie in the database in the clear.

use std::{fs, io::Write, path::Path};

use aws_lc_rs::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    digest::{SHA256, digest},
    hmac,
    rand::{SecureRandom, SystemRandom},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

pub const KEY_VARIABLE: &str = "DECANT_SECRET_KEY";
pub(crate) const KEY_FILE: &str = "secret.key";

pub(crate) struct Vault {
    cipher: LessSafeKey,
    digests: hmac::Key,
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the operating system supplies random numbers");
    bytes
}

pub(crate) fn new_token() -> String {
    hex::encode(random::<20>())
}

/// A token is random and long, so a plain digest of it cannot be guessed back.
pub(crate) fn digest_of(token: &str) -> String {
    hex::encode(digest(&SHA256, token.to_ascii_lowercase().as_bytes()))
}

impl crate::Engine {
    /// For a value that a browser carries for the console, and can neither read nor forge.
    pub fn seal(&self, value: &impl Serialize) -> Result<String> {
        self.vault.seal(value).map(hex::encode)
    }

    pub fn unseal<T: DeserializeOwned>(&self, text: &str) -> Option<T> {
        self.vault.unseal(hex::decode(text).ok()?).ok()
    }
}

impl Vault {
    /// Uses the given key, or else the one in the data directory, which is made at the first start.
    pub fn open(data: &Path, given: Option<&str>) -> Result<Self> {
        let file = data.join(KEY_FILE);
        if given.is_none() && !file.exists() {
            // A temporary file is private to its owner, and gets its name only when it is whole.
            let mut new = tempfile::NamedTempFile::new_in(data)?;
            writeln!(new, "{}", hex::encode(random::<32>()))?;
            new.as_file().sync_all()?;
            new.persist(&file).map_err(|failure| failure.error)?;
        }
        let text = given.map_or_else(|| fs::read_to_string(&file), |key| Ok(key.to_owned()))?;
        let mut key = [0; 32];
        hex::decode_to_slice(decant_plan::address::tidy(&text), &mut key).map_err(|_| {
            let place = given.map_or(file.display().to_string(), |_| KEY_VARIABLE.to_owned());
            Error::Invalid(format!("{place} must hold 64 hexadecimal digits, as `openssl rand -hex 32` prints."))
        })?;
        let derive = |purpose: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), purpose.as_bytes());
        let cipher =
            UnboundKey::new(&CHACHA20_POLY1305, derive("seal").as_ref()).expect("SHA-256 has the key's length");
        Ok(Self {
            cipher: LessSafeKey::new(cipher),
            digests: hmac::Key::new(hmac::HMAC_SHA256, derive("digest").as_ref()),
        })
    }

    pub fn seal(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_LEN>();
        let mut bytes = serde_json::to_vec(value)?;
        self.cipher
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .map_err(|_| Error::Store("a value is too large to encrypt".to_owned()))?;
        Ok([&nonce[..], &bytes].concat())
    }

    pub fn unseal<T: DeserializeOwned>(&self, mut sealed: Vec<u8>) -> Result<T> {
        let opened = sealed.split_first_chunk_mut::<NONCE_LEN>().and_then(|(nonce, bytes)| {
            self.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), bytes).ok()
        });
        let other_key = || {
            Error::Store(format!(
                "it was encrypted with another key. Restore {KEY_FILE} or {KEY_VARIABLE}, or enter it again."
            ))
        };
        Ok(serde_json::from_slice(opened.ok_or_else(other_key)?)?)
    }

    /// Lets a secret be compared later without being kept. Nobody can test guesses against it without the key.
    pub fn digest(&self, secret: &str) -> String {
        hex::encode(hmac::sign(&self.digests, secret.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_secret_opens_only_with_its_key() {
        let data = tempfile::tempdir().unwrap();
        let sealed = Vault::open(data.path(), None).unwrap().seal(&"hunter2").unwrap();
        assert!(!String::from_utf8_lossy(&sealed).contains("hunter2"));
        assert_eq!(fs::metadata(data.path().join(KEY_FILE)).unwrap().permissions().mode() & 0o077, 0);
        assert_eq!(Vault::open(data.path(), None).unwrap().unseal::<String>(sealed.clone()).unwrap(), "hunter2");
        let other = Vault::open(data.path(), Some(&"AB".repeat(32))).unwrap();
        assert!(other.unseal::<String>(sealed).unwrap_err().to_string().contains("another key"));
    }

    #[test]
    fn a_short_key_is_refused() {
        assert!(
            Vault::open(Path::new("unused"), Some("abc"))
                .is_err_and(|error| error.to_string().contains("64 hexadecimal"))
        );
    }
}
