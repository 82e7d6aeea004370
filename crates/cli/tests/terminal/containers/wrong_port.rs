//! An app that listens on another port than the one that it publishes.

use super::engine::Engine;

fn up_and_doctor_say_that_nothing_answers_until_the_port_is_corrected(engine: &Engine) {
    let tenant = engine.user();
    let publish = |port: u16| {
        let command = r#"[sh, -c, "echo hi > /tmp/index.html; exec httpd -f -p 3000 -h /tmp"]"#;
        let service =
            format!("{{image: 'busybox:probe', stop_grace_period: 1s, command: {command}, ports: ['{port}']}}");
        tenant.user.write("compose.yaml", format!("name: site\nservices:\n  web: {service}\n"));
    };
    publish(8080);
    tenant.run("up --yes").exits(0).says("warning: nothing answers on port 8080 of `web`");
    tenant.run("doctor site").exits(0).prints("nothing answers on port 8080").hides("The app is running.");
    publish(3000);
    tenant.run("up --yes").exits(0).hides("nothing answers");
    tenant.run("doctor site").exits(0).prints("The app is running.").prints("answers, with HTTP 200");
}

on_each_engine!(up_and_doctor_say_that_nothing_answers_until_the_port_is_corrected,);
