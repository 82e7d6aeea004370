//! Where an app's backups go, and what opens them.

use std::sync::Arc;

use async_trait::async_trait;
use purser_core::{
    BackupSnapshot, Error, Repositories, Repository, RepositoryError, RepositoryFault, SecretName, SecretValue,
};
use purser_protocol::{KeySigner, SignRequest, Signed, Signer, SignerAccount, SignerError};

use crate::support::*;

/// It signs, and gives nothing else of its key away, as a browser's or a hardware wallet does.
struct OnlySigning(Arc<KeySigner>);

#[async_trait]
impl Signer for OnlySigning {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        self.0.account().await
    }

    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError> {
        self.0.sign_direct(request).await
    }

    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError> {
        self.0.sign_arbitrary(data).await
    }
}

/// Storage with no repository yet.
struct EmptyStorage;

#[async_trait]
impl Repositories for EmptyStorage {
    async fn snapshots(&self, _: &Repository) -> Result<Vec<BackupSnapshot>, RepositoryError> {
        Err(RepositoryError::new(RepositoryFault::Missing, "there is none"))
    }

    async fn create(&self, _: &Repository) -> Result<(), RepositoryError> {
        unreachable!("nothing has been approved")
    }

    async fn secrets(
        &self,
        _: &Repository,
        _: &BackupSnapshot,
    ) -> Result<std::collections::BTreeMap<SecretName, SecretValue>, RepositoryError> {
        unreachable!("there is no snapshot")
    }

    async fn verify(&self, _: &Repository, _: &BackupSnapshot) -> Result<(), RepositoryError> {
        unreachable!("there is no snapshot")
    }
}

async fn repository(world: &World, signer: Arc<dyn Signer>, name: &str, host: &Host) -> Result<Repository, Error> {
    let purser = world.without_wallet().with_signer(signer).with_repositories(Arc::new(EmptyStorage));
    let spec = flat(json!({"backup": {"repository": "rest:https://backups.example.com"}}));
    Box::pin(purser.repository_of_spec(name.parse().unwrap(), spec, host, &world.options)).await
}

#[tokio::test(start_paused = true)]
async fn a_key_gives_each_app_a_password_and_a_wallet_that_only_signs_is_asked_for_one() {
    let (world, host) = (World::new(), Host::new().knowing("chosen-password"));
    let shop = repository(&world, world.signer(), "shop", &host).await.unwrap();
    assert_eq!(repository(&world.on_another_machine(), world.signer(), "shop", &host).await.unwrap(), shop);
    assert_ne!(repository(&world, world.signer(), "blog", &host).await.unwrap().password, shop.password);
    assert!(host.seen().secrets_asked.is_empty());

    let wallet = Arc::new(OnlySigning(world.signer()));
    let refused = repository(&world, wallet.clone(), "shop", &Host::new()).await.unwrap_err();
    assert_says(refused, &["need a value for RESTIC_PASSWORD"]);
    let chosen = repository(&world, wallet, "shop", &host).await.unwrap();
    assert_eq!((chosen.location, chosen.password.expose()), (shop.location, "chosen-password"));
    assert_eq!(host.seen().secrets_asked, ["RESTIC_PASSWORD"]);
}
