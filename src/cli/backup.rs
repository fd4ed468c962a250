//! `backup` and `restore`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use beacon_relay_client::api::Backup;

use super::{
    Context,
    context::open_input,
    controls::By,
    output::{self, Text},
};
use crate::{Role, backup};

#[derive(clap::Args)]
pub struct Args {
    /// A file that does not exist yet [default: a dated one in backups/ of the data directory]
    file: Option<PathBuf>,
    #[command(flatten)]
    by: By,
}

pub async fn write(context: &Context, Args { file, by }: Args) -> Result<()> {
    let written = match (file, &context.url) {
        (Some(file), _) if file == Path::new("-") => {
            bail!("a backup goes to a file; give its name")
        }
        (Some(file), None) => backup::write(&context.data_dir, &context.config_file()?, &file)?,
        (None, None) => backup::write_dated(&context.data_dir, &context.config_file()?)?,
        (None, Some(_)) => context.client(Role::Operator)?.acting_as(by.actor()).backup().await?,
        (Some(_), Some(_)) => {
            bail!(
                "keys are not sent over the network; without FILE, that relay keeps the backup itself"
            )
        }
    };
    context.print(&written, |text| {
        text.line(format!("Wrote {}. It holds secret keys: keep it private.", written.path));
        describe(text, &written);
    })
}

pub fn restore(context: &Context, file: &Path) -> Result<()> {
    ensure!(context.url.is_none(), "run this command on the relay's machine, without --url");
    let restored = backup::restore(open_input(file)?, &context.data_dir);
    let restored = restored.with_context(|| format!("cannot restore {}", file.display()))?;
    context.print(&restored, |text| {
        text.line(format!("Restored into {}.", restored.path));
        describe(text, &restored);
        if restored.from_postgresql {
            text.line("The store is SQLite now. Set database_url to an empty database, and run `beacon-relay move-store`.");
        }
        text.line("Rejections, cancellations and pauses since the backup are forgotten. To look before anything is sent, run `beacon-relay pause` before `serve`.");
    })
}

fn describe(text: &mut Text, backup: &Backup) {
    text.row(["Taken at", &output::time(backup.taken_at)])
        .row(["Log entries", &backup.log_size.to_string()])
        .row(["Files", &backup.files.join(", ")]);
    if !backup.left_out.is_empty() {
        text.row(["Not in it", &backup.left_out.join(", ")]);
    }
}
