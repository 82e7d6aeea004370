//! What becomes of each key of a service.

use serde_json::{Value, json};

use crate::folder::{compose, files, web};

#[test]
fn a_string_command_is_split_and_leaves_the_entrypoint_alone() {
    assert_eq!(web(r#"command: sh -c "echo a b""#).web(), json!({"image": "app", "args": ["sh", "-c", "echo a b"]}));
    let service = web("entrypoint: /start 'a b'\ncommand: '--colour #fff'").web();
    assert_eq!((&service["command"], &service["args"]), (&json!(["/start", "a b"]), &json!(["--colour", "#fff"])));
    web("command: migrate && serve").says("warning", "`&&` is only an argument");
    web("command: sh -c \"a").says("error", "close its quotes");
}

#[test]
fn keys_with_a_field_of_their_own_reach_it() {
    for (keys, field, value) in [
        (
            "healthcheck: {test: curl x, interval: 1m30s, retries: '3'}",
            "health_check",
            json!({"test": ["CMD-SHELL", "curl x"], "interval": "1m30s", "retries": 3}),
        ),
        ("healthcheck: {disable: true}", "health_check", json!({"test": ["NONE"]})),
        ("healthcheck: {interval: 5s}", "health_check", Value::Null),
        ("user: 1000", "user", json!("1000")),
        ("init: yes", "init", json!(true)),
        ("stop_grace_period: 1m30s", "stop_grace_period", json!("1m30s")),
        ("stop_grace_period: 5m", "stop_grace_period", json!("120s")),
        ("stop_grace_period: 2.5m10s", "stop_grace_period", json!("120s")),
        ("stop_grace_period: .5s", "stop_grace_period", json!("1s")),
        ("stop_grace_period: 0s", "stop_grace_period", json!("1s")),
        ("labels: [a=b, c, Traefik.enable=true, fred.x=1, purser.app=x]", "labels", json!({"a": "b", "c": ""})),
        ("deploy: {replicas: 3}", "replicas", json!(3)),
        ("scale: 2", "replicas", json!(2)),
        ("expose: [80, '80/tcp', 53/udp, 90-91]", "expose", json!(["80", "53", "90", "91"])),
        (
            "ports: [80, '8000-8001:90-91', '0.0.0.0:53:53/UDP', '[::]::70']",
            "ports",
            json!({"80/tcp": {}, "90/tcp": {}, "91/tcp": {}, "53/udp": {}, "70/tcp": {}}),
        ),
        ("ports: [{target: 53, published: 53, protocol: udp, mode: host}]", "ports", json!({"53/udp": {}})),
    ] {
        assert_eq!(web(keys).web()[field], value, "{keys}");
    }
    let labelled =
        files(&[("compose.yaml", "services: {web: {image: a, label_file: l, labels: {b: own}}}"), ("l", "a=1\nb=2")]);
    assert_eq!(labelled.web()["labels"], json!({"a": "1", "b": "own"}));
}

#[test]
fn no_key_is_dropped_silently() {
    let notes = "restart: always|mem_limit: 1g|cpus: 2|cpu_shares: 2|read_only: true|cap_drop: [ALL]|\
        logging: {driver: x}|tty: true|stdin_open: true|pull_policy: always|develop: {}|annotations: [a]|\
        container_name: c|hostname: h|networks: [default]|security_opt: ['no-new-privileges:true']|privileged: false|\
        network_mode: bridge|platform: linux/amd64|cap_add: []|scale: 2|deploy: {resources: {limits: {memory: 1G}}}|\
        deploy: {placement: {}}|deploy: {restart_policy: {}}|ports: ['8080:80']|\
        healthcheck: {test: x, start_interval: 1s}|tmpfs: /tmp|networks: {default: {aliases: [a]}}";
    let warnings = "restart: no|read_only: false|stop_signal: SIGINT|platform: linux/arm64|\
        entrypoint: []|command: ''|sysctls: {a: 1}|ulimits: {nofile: 1}|shm_size: 1g|pids_limit: 9|\
        security_opt: ['seccomp:unconfined']|group_add: [a]|dns: 192.0.2.1|extra_hosts: ['a:192.0.2.1']|\
        networks: {default: {ipv4_address: 192.0.2.1}}|build: .|labels: [traefik.enable=true]|labels: [fred.a=b]|\
        stop_grace_period: 1h|healthcheck: {retries: 1}|tmpfs: '/a:size=1g'|tmpfs: /dev/shm|ports: ['25565:25565']|\
        ports: ['443:443', '80:80']|ports: ['53:53/udp']|x-pursor: {size: a}";
    let errors = "privileged: true|cap_add: [NET_ADMIN]|devices: [/dev/a]|gpus: all|network_mode: host|\
        network_mode: 'service:a'|pid: host|ipc: host|volumes_from: [a]|post_start: [{command: a}]|\
        deploy: {resources: {reservations: {devices: [{}]}}}|working_dir: app|deploy: {replica: 2}|\
        stop_grace_period: 5 minutes|stop_grace_period: 9s ago|\
        enviroment: {}|environment: {Path: a}|environment: [LD_A=1]|environment: [DOCKER_A=1]|environment: [fred_a=1]|\
        ports: ['1-65535']|ports: ['1-40', '41-80']|ports: ['0']|ports: ['80/sctp']|ports: ['127.0.0.1:80']|\
        ports: [{published: 80}]|ports: 80|expose: [http]|tmpfs: [/a, /b, /c, /d, /e]|tmpfs: a|user: a b|\
        healthcheck: {test: [curl]}|healthcheck: {test: a, interval: 5}|healthcheck: {test: a, timeout: soon}|\
        scale: -1|scale: 2000|init: maybe|depends_on: [web]|depends_on: [absent]|links: [absent]|secrets: [absent]";
    for (severity, cases) in [("note", notes), ("warning", warnings), ("error", errors)] {
        for keys in cases.split('|') {
            let import = web(keys).says(severity, &format!("compose.yaml:4: web: {}", keys.split(':').next().unwrap()));
            assert_eq!(import.0.spec.is_none(), severity == "error", "{keys}");
            assert!(
                import.0.findings.iter().all(|finding| finding.message.contains("; ")),
                "no remedy:\n{}",
                import.report()
            );
        }
    }
}

#[test]
fn all_blockers_come_in_one_report_in_the_order_of_the_file() {
    let import = compose(
        "services:\n  a:\n    build: .\n    user: a b\n  b:\n    image: ${I:?}\n  c:\n    image: 'Not Valid'\n  d: {}",
    );
    let errors = import.0.findings.iter().filter(|finding| finding.severity.to_string() == "error");
    let errors: Vec<_> = errors.map(|finding| (finding.position.unwrap().line, finding.key.as_str())).collect();
    assert_eq!(errors, [(3, "build"), (4, "user"), (6, "image"), (8, "image"), (9, "image")]);
}

#[test]
fn loopback_and_database_ports_stay_private() {
    for ports in
        ["127.0.0.1:5432:5432/tcp", "127.0.0.1::81", "[::1]:80:81", "::1:80:81", "192.168.1.5:80:81", "15432:5432"]
    {
        let service = web(&format!("ports: ['{ports}']")).says("warning", "only the wallet's own services").web();
        assert!(service["ports"].is_null() && service["expose"].as_array().unwrap().len() == 1, "{ports}: {service}");
    }
    assert_eq!(
        web("ports: [{target: 81, host_ip: 127.0.0.1}]").says("warning", "no address").web()["expose"],
        json!(["81"])
    );
    let service = compose("services: {web: {image: 'bitnami/redis:8', ports: ['7000:7000']}}").web();
    assert_eq!(service, json!({"image": "bitnami/redis:8", "expose": ["7000"]}));
    assert_eq!(web("ports: ['5432:5432']\nx-purser: {public: true}").web()["ports"], json!({"5432/tcp": {}}));
}

#[test]
fn https_goes_to_the_port_likeliest_to_speak_http() {
    let marked = json!({"ingress": true});
    assert_eq!(web("ports: ['2222:22', '3000:3000']").web()["ports"], json!({"22/tcp": {}, "3000/tcp": marked}));
    assert_eq!(web("ports: ['8080:8080', '80:9000']").web()["ports"]["9000/tcp"], marked);
    assert_eq!(web("ports: [80, 9000]\nx-purser: {ingress: 9000}").web()["ports"]["9000/tcp"], marked);
    web("ports: [80]\nx-purser: {ingress: 9000}").says("error", "x-purser.ingress");
}

#[test]
fn a_rename_and_each_reference_to_the_old_name_are_reported() {
    let text = "services:\n  my_db: {image: a}\n  web:\n    image: a\n    depends_on: \
        [my_db]\n    command: wait --host=my_db\n    \
                environment:\n      - DB_HOST=my_db\n      - URL=pg://u:hunter2@my_db:5432/x\n      - \
                DB_NAME=my_db\n      - ELSEWHERE=pg://h/my_db";
    let import = compose(text).says("warning", "compose.yaml:2: my_db: name: `my_db` is renamed `my-db`");
    let import = import.says("warning", "compose.yaml:8: web: environment: `DB_HOST` refers to `my_db`");
    let import = import.says("warning", "`URL` refers").says("warning", "web: command: this refers").hides("hunter2");
    assert_eq!(import.report().matches("refers to").count(), 3);
    assert_eq!(import.web()["depends_on"], json!({"my-db": {"condition": "service_started"}}));
    compose("services: {my_db: {image: a}, my-db: {image: a}}").says("error", "rename one");
}

#[test]
fn another_name_for_a_service_matters_where_it_is_used() {
    let text = "services:\n  db: {image: a, container_name: store, hostname: unused}\n  \
                web: {image: a, links: ['db:data'], environment: {A_HOST: store, B_HOST: 'data:5432'}}";
    let import =
        compose(text).says("warning", "`A_HOST` refers to `store`").says("warning", "`B_HOST` refers to `data`");
    assert_eq!(
        import.says("warning", "the alias `data`").web()["depends_on"],
        json!({"db": {"condition": "service_started"}})
    );
}

#[test]
fn a_dependency_is_kept_dropped_or_refused() {
    let on = |dependency: &str| {
        compose(&format!(
            "services:\n  web: {{image: a, depends_on: {{{dependency}}}}}\n  checked: {{image: a, \
             healthcheck: {{test: x}}}}\n  \
             plain: {{image: a}}\n  off: {{image: a, profiles: [p]}}\n  none: {{image: a, scale: 0}}"
        ))
    };
    let healthy = on("checked: {condition: service_healthy, restart: true}").says("note", "`restart`");
    assert_eq!(healthy.web()["depends_on"], json!({"checked": {"condition": "service_healthy"}}));
    assert_eq!(
        on("off: {required: false}, none: {}").says("note", "`off` is not deployed").web(),
        json!({"image": "a"})
    );
    on("plain: {condition: service_healthy}").says("error", "no `healthcheck`");
    on("plain: {condition: service_completed_successfully}").says("note", "taken for a job");
    on("off: {}").says("error", "left out by its profile");
    compose("services: {a: {image: a, depends_on: [b]}, b: {image: a, depends_on: [a]}}").says("error", "a -> b -> a");
}

#[test]
fn lost_separation_of_networks_is_a_warning() {
    let text = "services: {a: {image: a, networks: [x]}, b: {image: a, networks: [x, y]}, c: \
        {image: a, networks: [y]}}\n\
                networks: {x: {external: true}, y: {internal: true}}";
    let import =
        compose(text).says("warning", "a: networks").says("note", "b: networks").says("warning", "c: networks");
    import.says("warning", "no external networks").says("warning", "no network is internal");
}

#[test]
fn a_registry_that_providers_may_refuse_is_a_warning() {
    compose("services: {web: {image: quay.io/a/b}}").says("warning", "may refuse quay.io");
}

#[test]
fn a_port_is_private_only_if_no_entry_opens_it() {
    web("ports: ['8080:80', '127.0.0.1:8080:80']").says("warning", "stays open").hides("only the wallet's");
    assert_eq!(web("ports: ['5432:5433']").web()["expose"], json!(["5433"]));
}

#[test]
fn a_secret_that_is_typed_as_a_name_is_refused_and_not_shown() {
    for entry in ["DB_PASS:hunter4", "KEY:hunter4=="] {
        web(&format!("environment: ['{entry}']")).says("error", "NAME=value").hides("hunter4");
    }
    assert_eq!(web("environment: ['Log:Level=debug']").web()["env"], json!({"Log:Level": "debug"}));
    let service = "services: {web: {image: app, env_file: keys}}";
    crate::folder::files(&[("compose.yaml", service), ("keys", "KEY=MIIB\nhunter4AAAAbbbbCCCCddd==\n")])
        .says("error", "several lines")
        .hides("hunter4");
}

#[test]
fn a_backslash_at_the_end_of_a_line_continues_a_command() {
    let args = |lines: &str| web(&format!("command: |\n  {}", lines.replace('\n', "\n  "))).web()["args"].take();
    assert_eq!(args("serve \\\n  --a=1 \\\n  --b=2"), json!(["serve", "--a=1", "--b=2"]));
    assert_eq!(args("a\\\nb \"it's\\\n\" 'c\\\n' d\\\\\ne"), json!(["ab", "it's", "c\\\n", "d\\", "e"]));
}
