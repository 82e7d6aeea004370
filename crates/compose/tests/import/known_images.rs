//! What much-used images are given.

use serde_json::{Value, json};

use crate::folder::{Import, compose, files};

fn service(keys: &str) -> Import {
    compose(&format!("services: {{web: {{{keys}}}}}"))
}

#[test]
fn each_image_gets_its_user_and_its_folders() {
    for (image, user, tmpfs) in [
        ("postgres:17-alpine", json!("postgres"), json!(["/var/run/postgresql"])),
        ("docker.io/pgvector/pgvector:pg17", json!("postgres"), json!(["/var/run/postgresql"])),
        ("mysql", json!("mysql"), json!(["/run/mysqld"])),
        ("mariadb:11.4", json!("mysql"), json!(["/run/mysqld"])),
        ("mariadb:11.4-ubi", Value::Null, json!(["/run/mariadb"])),
        ("mongo:8", json!("mongodb"), Value::Null),
        ("redis:7.4-alpine", json!("redis"), Value::Null),
        ("valkey/valkey:8", json!("valkey"), Value::Null),
        ("wordpress:6.8", json!("www-data"), json!(["/var/run/apache2", "/run/lock"])),
        ("httpd:2.4", Value::Null, json!(["/usr/local/apache2/logs"])),
        ("nextcloud:31-fpm", json!("www-data"), Value::Null),
    ] {
        let web = service(&format!("image: '{image}'")).web();
        assert_eq!((&web["user"], &web["tmpfs"]), (&user, &tmpfs), "{image}");
    }
    service("image: postgres").says("note", "runs as `postgres`").says("note", "`/var/run/postgresql`");
}

#[test]
fn an_image_that_only_resembles_a_known_one_is_left_alone() {
    for image in ["bitnami/postgresql", "me/postgres", "php:8.3-apache", "wordpress:cli", "nginxinc/nginx-unprivileged"]
    {
        assert_eq!(service(&format!("image: '{image}'")).web(), json!({"image": image}));
    }
}

#[test]
fn no_user_is_added_where_the_data_may_be_roots() {
    for keys in [
        "image: 'redis:8'",
        "image: redis",
        "image: 'redis:7', command: [sh, -c, redis-server]",
        "image: postgres, entrypoint: [/backup.sh]",
    ] {
        assert_eq!(service(keys).web().get("user"), None, "{keys}");
    }
    for command in ["postgres -c fsync=on", "-c fsync=on"] {
        assert_eq!(service(&format!("image: postgres, command: {command}")).web()["user"], "postgres");
    }
}

#[test]
fn the_files_own_settings_win() {
    let own = service("image: postgres, user: '1000', tmpfs: /run/postgresql").hides("kept in memory").web();
    assert_eq!(own, json!({"image": "postgres", "user": "1000", "tmpfs": ["/run/postgresql"]}));
    assert_eq!(service("image: postgres, tmpfs: []").web().get("tmpfs"), None);
    assert_eq!(service("image: postgres, tmpfs: [/a]").web()["tmpfs"], json!(["/a", "/var/run/postgresql"]));
    assert_eq!(service("image: nginx, volumes: [/var/cache]").web().get("tmpfs"), None);
    assert_eq!(service("image: nginx, user: '101'").web().get("command"), None);
}

#[test]
fn a_full_list_of_tmpfs_stays_valid() {
    let full = service("image: wordpress, tmpfs: [/a, /b, /c]").says("warning", "make room");
    assert_eq!(full.web()["tmpfs"], json!(["/a", "/b", "/c"]));
}

#[test]
fn nginx_is_started_so_that_it_needs_no_capability() {
    let nginx = service("image: 'nginx:1.27'").says("note", "`user root`").web();
    assert_eq!((&nginx["command"][0], &nginx["args"]), (&json!("/bin/sh"), &json!(["nginx", "-g", "daemon off;"])));
    assert_eq!((nginx.get("user"), &nginx["tmpfs"]), (None, &json!(["/var/cache/nginx"])));
    assert_eq!(service("image: nginx, command: [nginx-debug]").web()["args"], json!(["nginx-debug"]));
    for own in ["command: [sh, -c, nginx]", "command: [nginx, -c, /my.conf]"] {
        let import = service(&format!("image: nginx, {own}")).says("warning", "nginx-unprivileged");
        assert_eq!(import.web().get("command"), None);
    }
}

#[test]
fn what_is_added_is_not_taken_for_a_variables_value() {
    let import = files(&[("compose.yaml", "services: {web: {image: 'postgres:${TAG}'}}"), (".env", "TAG=17")]);
    assert_eq!(import.0.spec_without_values()["services"]["web"]["user"], "postgres");
}
