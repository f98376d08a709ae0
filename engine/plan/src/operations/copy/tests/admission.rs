use super::{findings::finds, *};
use crate::{finding::Level::Blocker, model::SaveRules};

#[test]
fn what_pinot_checks_only_on_creation_blocks_the_plan() {
    let invalid = [(Blocker, "copy.invalid")];
    finds(&invalid, |world| world.target.admission.rules = Some(SaveRules::of(&json!({"table.minreplicas": "3"}))));
    finds(&[], |world| world.target.admission.rules = Some(SaveRules::of(&json!({"table.minreplicas": "2"}))));
    finds(&invalid, |world| world.target.admission.absent_instance_partitions.push("other_OFFLINE".to_owned()));
    finds(&[(Blocker, "copy.no_room")], |world| world.target.admission.full_servers.push("Server_1".to_owned()));
    let dimension = |quota: &'static str| {
        move |world: &mut World| {
            world.set(&["isDimTable"], json!(true));
            world.set(&["quota", "storage"], json!(quota));
            world.target.admission.rules = Some(SaveRules::of(&json!({})));
        }
    };
    finds(&invalid, dimension("0.2gb"));
    finds(&[], dimension("204800K"));
}

#[test]
fn pools_must_exist_and_be_large_enough() {
    let pooled = |choice: Value, sizes: &'static [(i64, i64)]| {
        move |world: &mut World| {
            let groups = json!({"replicaGroupBased": true, "numReplicaGroups": 2});
            let mut assignment = json!({"tagPoolConfig": choice, "replicaGroupPartitionConfig": groups});
            assignment["tagPoolConfig"]["tag"] = json!("retail_REALTIME");
            assignment["tagPoolConfig"]["poolBased"] = json!(true);
            world.set(&["instanceAssignmentConfigMap", "CONSUMING"], assignment);
            world.target.admission.pools.insert("shop_REALTIME".to_owned(), sizes.iter().copied().collect());
        }
    };
    let unfit = [(Blocker, "copy.too_few_instances")];
    finds(&[], pooled(json!({}), &[(0, 1), (1, 1)]));
    finds(&[], pooled(json!({}), &[(7, 2)]));
    finds(&unfit, pooled(json!({}), &[]));
    finds(&unfit, pooled(json!({"numPools": 2}), &[(0, 2)]));
    finds(&unfit, pooled(json!({"numPools": 1}), &[(0, 1), (1, 1)]));
    finds(&unfit, pooled(json!({"pools": [0, 2]}), &[(0, 1), (1, 1)]));
}
