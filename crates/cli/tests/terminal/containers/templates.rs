//! The templates whose images have stand-ins, in real containers.

use super::engine::Engine;

fn the_static_site_serves_its_page_and_postgres_takes_connections(engine: &Engine) {
    let site = engine.developer();
    let address = site.run("up --template static-site --name pages --yes").exits(0).stdout;
    assert!(engine.page(address.trim()).contains("<h1>pages is running</h1>"));

    let database = engine.developer();
    database.run("init --template postgres --name shop").exits(0);
    // The stand-in is made from Debian's packages, which have this version.
    database.user.write("compose.purser.yaml", "services: {shop-db: {image: 'postgres:15'}}");
    database.run("up --yes").exits(0);
    database.run("logs").exits(0).prints("ready to accept connections");
}

on_each_engine!(docker: the_static_site_serves_its_page_and_postgres_takes_connections);
