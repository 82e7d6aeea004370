//! Someone who reads questions on a terminal and types answers.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use nix::{fcntl, pty::openpty};

use crate::user::{Ran, User, eventually};

pub(crate) struct Person {
    pub(crate) child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    seen: usize,
}

impl Person {
    /// Standard input and standard error are a terminal; standard output stays a pipe.
    pub(crate) fn runs(user: &User, line: &str) -> Self {
        Self::starts(user.command(line))
    }

    pub(crate) fn starts(mut command: Command) -> Self {
        let pty = openpty(None, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl::fcntl(end, fcntl::F_SETFD(fcntl::FdFlag::FD_CLOEXEC)).unwrap();
        }
        let (input, keyboard) = (pty.slave.try_clone().unwrap(), File::from(pty.master));
        let child = command.env("NO_COLOR", "1").stdin(input).stderr(pty.slave).spawn().unwrap();
        // It holds the terminal open, and the reader waits for that to close.
        drop(command);
        let (screen, mut display) = (Arc::new(Mutex::new(Vec::new())), keyboard.try_clone().unwrap());
        let reader = thread::spawn({
            let screen = Arc::clone(&screen);
            move || {
                let mut chunk = [0; 4096];
                while let Ok(length @ 1..) = display.read(&mut chunk) {
                    screen.lock().unwrap().extend(&chunk[..length]);
                }
            }
        });
        Self { child, keyboard, screen, reader, seen: 0 }
    }

    /// Waits for text that comes after all that was seen before.
    #[track_caller]
    pub(crate) fn sees(mut self, text: &str) -> Self {
        eventually(text, || {
            let has_ended = self.reader.is_finished();
            let screen = self.screen.lock().unwrap();
            let place = screen[self.seen..].windows(text.len()).position(|window| window == text.as_bytes());
            assert!(place.is_some() || !has_ended, "{text:?} never came:\n{}", String::from_utf8_lossy(&screen));
            place.inspect(|place| self.seen += place + text.len()).is_some()
        });
        self
    }

    #[track_caller]
    pub(crate) fn answers(self, question: &str, answer: &str) -> Self {
        let mut person = self.sees(question);
        writeln!(person.keyboard, "{answer}").unwrap();
        person
    }

    pub(crate) fn waits(self) -> Ran {
        let ran = Ran::from(self.child);
        self.reader.join().unwrap();
        Ran { stderr: String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned(), ..ran }
    }
}
