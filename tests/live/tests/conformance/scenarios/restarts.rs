//! The operations that take servers out of routing or out of the cluster.

use decant_live::{Console, Lab, Run};
use serde_json::{Value, json};

use super::{answers_of_rows, moves::Placed, push_local_segment, same};
use crate::{
    conformance::scenario::{Scenario, Verdict},
    restart::{SERVER, is_held, session, set_held},
};

/// Server 4, which shares a table with server 1, and which the test restarts when its turn has come.
struct Restarted {
    placed: Placed,
    old_session: Value,
    is_restarted: bool,
}

impl Restarted {
    async fn set_up(lab: &Lab) -> Self {
        Self { placed: Placed::on(lab, "1 4").await, old_session: session(lab, SERVER).await, is_restarted: false }
    }

    async fn restart_if(&mut self, is_due: bool, lab: &Lab) {
        if is_due && !self.is_restarted {
            self.is_restarted = true;
            assert!(is_held(lab, SERVER).await, "the job lets a server stop that would get queries as it starts");
            lab.east.with_complete_queries(&self.placed.table.name, lab.run(&format!("restart {SERVER}"))).await;
        }
    }

    async fn judge(&self, lab: &Lab) -> Verdict {
        same("It has the old session", session(lab, SERVER).await == self.old_session, false)?;
        same("Its queries are disabled", is_held(lab, SERVER).await, false)?;
        self.placed.is_served_by(lab, |_| [1, 4]).await
    }
}

/// These two differ only in their plans, and in how the job says that the server may stop.
macro_rules! restart_scenario {
    ($name:ident, $operation:literal, $intent:expr, $pointer:literal is $due:literal) => {
        pub struct $name(Restarted);

        impl Scenario for $name {
            const OPERATION: &str = $operation;
            const MAIN_WRITE: &str = "PUT /zk/put";
            const CAUSES_OF_CHANGE: &[&str] = &["stop.last_replica"];
            const NEEDS_THE_LAB_ALONE: bool = true;

            async fn set_up(lab: &Lab, _: &Console) -> Self {
                Self(Restarted::set_up(lab).await)
            }

            fn subject(&self) -> &str {
                SERVER
            }

            async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
                let (_, json) = console.post("/plans", json!({"operation": $operation, "intent": $intent})).await;
                Run { code: 0, json, stderr: String::new() }
            }

            async fn attend(&mut self, lab: &Lab, job: &Value) -> Option<&'static str> {
                self.0.restart_if(job.pointer($pointer) == Some(&json!($due)), lab).await;
                None
            }

            async fn judge(&mut self, lab: &Lab) -> Verdict {
                self.0.judge(lab).await
            }

            async fn unharmed(&self, lab: &Lab) -> Verdict {
                self.0.placed.still_answers(lab).await
            }

            /// Server 4 then has the only serving replicas.
            async fn change(&mut self, lab: &Lab) {
                lab.east.set_state("Server_east_1", "disable").await;
            }

            async fn spoil(&mut self, lab: &Lab) {
                set_held(lab, SERVER, true).await;
            }
        }
    };
}

restart_scenario!(Restart, "restart", json!({"cluster": "east", "instances": [SERVER]}), "/findings/0/code" is "restart.now");
restart_scenario!(PreStop, "pre_stop", json!({"cluster": "east", "server": SERVER}), "/detail/turns/Server_east_4/phase" is "out");

pub struct PutBack {
    placed: Placed,
    /// A colleague gives it to the server, in the very record that the job writes.
    tag: Option<String>,
}

impl Scenario for PutBack {
    const OPERATION: &str = "put_back";
    const MAIN_WRITE: &str = "PUT /zk/put";
    const CAUSES_OF_CHANGE: &[&str] = &[];
    const NEEDS_THE_LAB_ALONE: bool = true;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        let placed = Placed::on(lab, "1 4").await;
        set_held(lab, SERVER, true).await;
        Self { placed, tag: None }
    }

    fn subject(&self) -> &str {
        SERVER
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run("put-back --cluster east").await
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("Its queries are disabled", is_held(lab, SERVER).await, false)?;
        self.placed.is_served_by(lab, |_| [1, 4]).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        let tags = lab.east.get(&format!("/instances/{SERVER}")).await["tags"].to_string();
        same("A colleague's tag is kept", self.tag.iter().all(|tag| tags.contains(tag)), true)?;
        self.placed.still_answers(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        let tag = self.tag.insert(format!("{}more", self.placed.table));
        lab.run(&format!("tenant east {tag} 4")).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        set_held(lab, SERVER, true).await;
    }
}

/// Server 5 hands its replicas to server 4.
pub struct Retire {
    placed: Placed,
    is_stopped: bool,
}

impl Retire {
    const SERVER: &str = "Server_east_5";
}

impl Scenario for Retire {
    const OPERATION: &str = "retire";
    const MAIN_WRITE: &str = "/rebalance";
    const CAUSES_OF_CHANGE: &[&str] = &["local_"];
    const NEEDS_THE_LAB_ALONE: bool = true;

    async fn set_up(lab: &Lab, _: &Console) -> Self {
        lab.run("server east 5").await;
        let placed = Placed::on(lab, "1 5").await;
        lab.retag(&placed.table, "1 4 5").await;
        Self { placed, is_stopped: false }
    }

    fn subject(&self) -> &str {
        &self.placed.table.name
    }

    async fn plan(&mut self, _: &Lab, console: &Console) -> Run {
        console.run("retire east_5 --cluster east").await
    }

    async fn attend(&mut self, lab: &Lab, job: &Value) -> Option<&'static str> {
        if job["findings"][0]["code"] == "retire.stop" && !self.is_stopped {
            self.is_stopped = true;
            lab.east.with_complete_queries(&self.placed.table.name, lab.run(&format!("stop {}", Self::SERVER))).await;
        }
        None
    }

    async fn judge(&mut self, lab: &Lab) -> Verdict {
        same("It is listed", lab.east.get("/instances").await.to_string().contains(Self::SERVER), false)?;
        self.placed.is_served_by(lab, |_| [1, 4]).await
    }

    async fn unharmed(&self, lab: &Lab) -> Verdict {
        self.placed.still_answers(lab).await
    }

    async fn change(&mut self, lab: &Lab) {
        push_local_segment(lab, "east", &self.placed.table).await;
        self.placed.answers = answers_of_rows(&lab.east, &self.placed.table.name, 310).await;
    }

    async fn spoil(&mut self, lab: &Lab) {
        self.placed.lose_the_replicas_on_server_4(lab).await;
    }
}
