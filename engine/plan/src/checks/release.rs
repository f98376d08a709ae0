//! What a plan says about the version of Pinot that it would run on.

use crate::{
    finding::{Code, Finding},
    model::{Options, Release},
    words,
};

/// `version` is the controller's, if it says.
pub fn untried(cluster: &str, version: Option<&str>) -> Option<Finding> {
    let release = version.and_then(Release::parse);
    if release.is_some_and(Release::has_been_run) {
        return None;
    }
    let title = match version.filter(|_| release.is_some()) {
        Some(version) => format!("Decant has not been tested on Pinot {version}, which {cluster} runs"),
        None => format!("{cluster} does not say which version of Pinot it runs"),
    };
    let finding = Finding::note(Code::ClusterVersion, title)
        .because("It may refuse a call that this plan relies on, which stops the job.")
        .remedy("Try the same on a table that matters less first.");
    Some(finding)
}

pub fn ignored_options(release: Option<Release>, options: &Options) -> Option<Finding> {
    let release = release?;
    let ignored = words::list(Some(release.ignored_options(options)).filter(|ignored| !ignored.is_empty())?);
    let finding = Finding::blocker(Code::RebalanceRefused, format!("Pinot {release} would ignore {ignored}"))
        .because("It would move the replicas in another way than this plan shows.")
        .remedy(format!("Plan again without {ignored}."));
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::options::BATCH;

    #[test]
    fn a_version_that_has_not_been_run_is_named() {
        assert_eq!(untried("east", Some("1.5.1")), None);
        for version in ["1.2.0", "1.99.0"] {
            assert!(untried("east", Some(version)).unwrap().title.contains(version));
        }
        assert!(untried("east", Some("UNKNOWN")).unwrap().title.contains("does not say"));
    }

    #[test]
    fn batches_block_only_where_pinot_has_none() {
        let batches = Options::default().with(BATCH, 5);
        assert!(ignored_options(Some(Release::V1_3), &batches).is_some());
        assert_eq!(ignored_options(Some(Release::V1_4), &batches), None);
        assert_eq!(ignored_options(Some(Release::V1_3), &Options::default()), None);
    }
}
