//! `decant migrate`.

use decant_jobs::operations::copy as operation;
use decant_plan::{
    operations::copy::migration::{MigrationDetail, MigrationIntent},
    words::count,
};

use super::Route;
use crate::cli::{
    Client, Exit, Failure,
    apply::{Apply, InWords},
    output::section,
};

#[derive(clap::Args)]
pub struct Migrate {
    #[arg(value_name = "TABLE", required_unless_present = "tenant")]
    tables: Vec<String>,
    /// Every table of this server tenant of the source
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// Leave this table out. Can be repeated
    #[arg(long, value_name = "TABLE")]
    except: Vec<String>,
    #[command(flatten)]
    route: Route,
    /// Tables that are copied at once [default: 2]
    #[arg(long, value_name = "TABLES")]
    parallel: Option<u32>,
    #[command(flatten)]
    apply: Apply,
}

impl Migrate {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { tables, tenant, except, route, parallel, apply } = self;
        let intent = MigrationIntent { tables, tenant, except, parallel, ..MigrationIntent::along(route.into()) };
        apply.run(client, operation::MIGRATE, intent, None).await
    }
}

impl InWords for operation::Migrate {
    type Detail = MigrationDetail;

    fn describe(detail: &MigrationDetail) -> String {
        let rows = detail.tables.iter().map(|planned| {
            let size = planned.transferred.map(|amount| {
                format!("{}, {} rows, {}", count(amount.segments, "segment"), amount.rows_text(), amount.bytes_text())
            });
            [planned.table.clone(), planned.kind.clone(), size.unwrap_or("Unknown".to_owned())]
        });
        section("Tables", rows)
    }
}
