//! From `database_url` to a way of connecting. No error quotes the URL, which holds the password.

use std::{fmt, net::IpAddr, path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

const EXPECTED: &str = "must be like postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=verify-full, \
                        with known parameters only, and with @ / ? % in the password and in parameters percent-encoded";
const NETWORK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Postgres {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Postgres {
    /// `sslrootcert` is relative to `base_dir`.
    pub fn new(url: &str, base_dir: &Path) -> Result<Self, String> {
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        // Otherwise a part of the password could pass for the host, and be shown.
        let credentials = rest.ok_or(EXPECTED)?.rsplit_once('@').unwrap_or_default().0;
        if credentials.contains(['@', '/', '?']) {
            return Err(EXPECTED.into());
        }
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        // After a mistyped separator, `password=` would be part of a name that errors show.
        let runs_on = |text: &str| text.to_lowercase().contains("password=");
        let values = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
        if place.rsplit('@').take(1).chain(values).any(runs_on) {
            return Err(EXPECTED.into());
        }
        let (mut mode, mut roots, mut others) = (None, None, vec![]);
        for pair in query.split('&') {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value),
                Some((key, value)) if key == "sslrootcert" => roots = Some(base_dir.join(&*value)),
                Some(_) => others.push(pair),
                None => {}
            }
        }
        let mut config: Config =
            format!("{place}?{}", others.join("&")).parse().or(Err(EXPECTED))?;
        if config.get_hosts().is_empty() {
            return Err(EXPECTED.into());
        }
        let encrypts = match mode.as_deref() {
            None => roots.is_some() || !is_on_this_machine(&config),
            Some("disable") => false,
            Some("require" | "verify-full") => true,
            Some(_) => {
                return Err("sslmode must be verify-full, require (the same) or disable".into());
            }
        };
        let connect_within = config.get_connect_timeout().copied().unwrap_or(NETWORK_PATIENCE);
        let answer_within = config.get_tcp_user_timeout().copied().unwrap_or(NETWORK_PATIENCE);
        config
            .ssl_mode(if encrypts { SslMode::Require } else { SslMode::Disable })
            .target_session_attrs(TargetSessionAttrs::ReadWrite)
            .connect_timeout(connect_within)
            .tcp_user_timeout(answer_within);
        if config.get_application_name().is_none() {
            config.application_name("beacon-relay");
        }
        let tls = tls(encrypts, roots.as_deref()).map_err(|error| format!("{error:#}"))?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// The server's certificate is always verified: against `roots`, or else the system's.
fn tls(encrypts: bool, roots: Option<&Path>) -> anyhow::Result<ClientConfig> {
    #[allow(deprecated, reason = "ring needs only a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut trusted = RootCertStore::empty();
    match roots {
        _ if !encrypts => {}
        None => return Ok(builder.with_platform_verifier()?.with_no_client_auth()),
        Some(file) => {
            let mut read = || {
                for certificate in CertificateDer::pem_file_iter(file)? {
                    trusted.add(certificate?)?;
                }
                anyhow::ensure!(!trusted.is_empty(), "it holds no PEM certificate");
                Ok(())
            };
            read().with_context(|| format!("cannot read sslrootcert {}", file.display()))?;
        }
    }
    Ok(builder.with_root_certificates(trusted).with_no_client_auth())
}

impl fmt::Display for Postgres {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(directory) => directory.display().to_string(),
        });
        let name = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(formatter, "the database {name} on {}", hosts.collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_on_this_machine_is_reached_without_tls_by_default() {
        let mode = |url| Postgres::new(url, Path::new(".")).unwrap().config.get_ssl_mode();
        assert_eq!(mode("postgres://u:p@127.0.0.1/d"), SslMode::Disable);
        assert_eq!(mode("postgres:///d?host=/run/postgresql"), SslMode::Disable);
        assert_eq!(mode("postgres://u:p@db.example/d?sslmode=disable"), SslMode::Disable);
        assert_eq!(mode("postgres://u:p@db.example/d"), SslMode::Require);
        assert_eq!(mode("postgres://u:p@localhost,db.example/d"), SslMode::Require);
    }
}
