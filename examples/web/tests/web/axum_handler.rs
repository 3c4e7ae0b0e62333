use axum::extract::State;
use axum::{Router, routing::get};
use phaseloop::http::{self, Client};
use phaseloop::net::TcpListener;

#[phaseloop::test]
async fn the_client_works_inside_an_axum_handler() {
    async fn relay(State((client, url)): State<(Client, String)>) -> String {
        client.get(url).send().await.unwrap().text().await.unwrap().to_uppercase()
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = Router::new().route("/inner", get(async || "hello")).route("/outer", get(relay));
    let app: Router = app.with_state((Client::new(), format!("{url}/inner")));
    phaseloop::spawn(http::serve(listener, app).into_future());
    assert_eq!(http::fetch(format!("{url}/outer")).await.unwrap().text().await.unwrap(), "HELLO");
}
