//! tonic, with the generated client and server of its health service.

use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic_health::ServingStatus;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus as Reported;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::server::{HealthReporter, health_reporter};

use crate::serving::on_phaseloop;

/// A unary call, a status in place of an answer, and a stream.
async fn call(url: String, reporter: HealthReporter) {
    let mut client = HealthClient::new(Endpoint::new(url).unwrap().connect().await.unwrap());
    let about = |service: &str| HealthCheckRequest { service: service.to_owned() };
    reporter.set_service_status("notes", ServingStatus::Serving).await;
    assert_eq!(client.check(about("notes")).await.unwrap().into_inner().status(), Reported::Serving);
    assert_eq!(client.check(about("other")).await.unwrap_err().code(), tonic::Code::NotFound);

    let mut changes = client.watch(about("notes")).await.unwrap().into_inner();
    assert_eq!(changes.message().await.unwrap().unwrap().status(), Reported::Serving);
    reporter.set_service_status("notes", ServingStatus::NotServing).await;
    assert_eq!(changes.message().await.unwrap().unwrap().status(), Reported::NotServing);
    reporter.clone().clear_service_status("notes").await;
    assert_eq!(changes.message().await.unwrap(), None);
}

#[phaseloop::test(tokio)]
async fn tonics_client_calls_tonics_server() {
    let (reporter, service) = health_reporter();
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    phaseloop::spawn(Server::builder().add_service(service).serve_with_incoming(incoming));
    call(url, reporter).await;
}

#[phaseloop::test(tokio)]
async fn a_tonic_service_runs_on_http_serve() {
    let (reporter, service) = health_reporter();
    call(on_phaseloop(Routes::new(service).into_axum_router()), reporter).await;
}
