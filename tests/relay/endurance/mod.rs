//! Kills, full disks, floods and the soak.
