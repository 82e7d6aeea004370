use purser_protocol::{
    LeaseUuid,
    provider::{Connection, FailureRecord, ProviderClient, ProviderError},
};
use purser_sandbox::Fred;
use serde_json::{Value, json};

use super::Exchange;
use crate::net::*;

#[tokio::test(start_paused = true)]
#[ignore = "end-to-end: needs PURSER_CONFORMANCE_DIR"]
async fn every_reply_of_the_real_provider_is_understood() {
    let (net, all) = (Net::new(), Exchange::all());
    let with_provider: Vec<_> = all.iter().filter(|exchange| !exchange.is_with_node()).collect();
    assert!(with_provider.len() >= 70, "only {} exchanges", with_provider.len());
    for exchange in with_provider {
        println!("{}", exchange.case);
        // A 401 is answered with a new token, and here that is refused too.
        net.script(vec![exchange.response(); 10]);
        let route = exchange.path.rsplit('/').next().unwrap();
        match call(&net.provider(Fred::First), route, &exchange.reply).await {
            Ok(true) => assert!(matches!(exchange.status, 200 | 202)),
            Ok(false) => assert_eq!(exchange.reply["code"], 404),
            Err(error) => {
                let ProviderError::Refused { status, message, .. } = &error else { panic!("{error}") };
                assert_eq!((*status, message.as_deref()), (exchange.status, exchange.reply["error"].as_str()));
                assert_eq!(error.is_absent(), exchange.reply["code"] == 404);
                assert!(!error.is_transient());
            }
        }
        let requests = net.requests();
        assert!(requests.len() == 1 || exchange.status == 401);
        assert!(requests[0].url.path().ends_with(route) || route == "info");
    }
}

/// Asks for a route, compares what the client read with `recorded`, and says whether there was anything.
async fn call(provider: &ProviderClient, route: &str, recorded: &Value) -> Result<bool, ProviderError> {
    let lease: LeaseUuid = "019b0000-0000-7000-8000-000000000001".parse().unwrap();
    match route {
        "health" => assert_eq!(provider.health().await?.complaint(), None),
        "data" => provider.upload(lease, WEB).await?,
        "restart" => provider.restart(lease, None).await?,
        "update" => provider.update(lease, WEB, None).await?,
        // The client asks for no route that does not exist, but a provider may lack one that it knows.
        "status" | "info" => {
            let status = provider.status(lease).await?;
            assert_eq!(
                json!([status.state, status.payload_received, status.provision_status.map(|word| word.to_string())]),
                json!([recorded["state"], recorded["payload_received"], recorded["provision_status"]])
            );
            assert_record(&status.record, recorded);
        }
        "provision" => {
            let Some(provision) = provider.provision(lease).await? else { return Ok(false) };
            assert_eq!(provision.status.to_string(), recorded["status"]);
            assert_record(&provision.record, recorded);
        }
        "connection" => {
            let Some(connection) = provider.connection(lease).await? else { return Ok(false) };
            assert_connection(&connection, &recorded["connection"]);
        }
        "logs" => {
            let Some(logs) = provider.logs(lease, 100).await? else { return Ok(false) };
            assert_eq!(json!(logs), recorded["logs"]);
        }
        "releases" => {
            let releases = provider.releases(lease).await?;
            assert_eq!(releases.len(), recorded["releases"].as_array().map_or(0, Vec::len));
            for (index, release) in releases.iter().enumerate() {
                let recorded = &recorded["releases"][index];
                assert_eq!(
                    json!([release.version, release.status, release.reason, release.message]),
                    json!([recorded["version"], recorded["status"], recorded["reason"], recorded["message"]])
                );
                assert_eq!(release.created_at, Some(parse(&recorded["created_at"])));
                assert_eq!(release.manifest(), Some(unbase64(&recorded["manifest"])));
            }
            return Ok(!releases.is_empty());
        }
        _ => panic!("the client has no route {route}"),
    }
    Ok(true)
}

fn assert_record(record: &FailureRecord, recorded: &Value) {
    assert_eq!(record.fail_count, recorded["fail_count"].as_u64().unwrap_or_default());
    assert_eq!(json!([record.reason, record.message]), json!([recorded["reason"], recorded["message"]]));
}

fn assert_connection(connection: &Connection, recorded: &Value) {
    let instances = list(&recorded["instances"]).iter();
    let names = instances.clone().filter_map(|instance| instance["fqdn"].as_str());
    assert_eq!(connection.urls(), names.map(|name| format!("https://{name}/")).collect::<Vec<_>>());
    for (name, service) in recorded["services"].as_object().unwrap() {
        assert_eq!(connection.dns_target(name).as_deref(), service["fqdn"].as_str());
    }
    let ports = instances.filter_map(|instance| instance["ports"].as_object()).flat_map(|ports| ports.values());
    let addresses: Vec<_> = ports.map(|port| format!("{}:{}", text(&recorded["host"]), port["host_port"])).collect();
    assert_eq!(connection.published_ports().into_iter().map(|(.., address)| address).collect::<Vec<_>>(), addresses);
}
