//! What people and moderators do in the server.

use serde_json::json;

use crate::{Attachment, Discord, GUILD, PERSON, Post, world::Thread};

impl Discord {
    /// Posts as a person in a channel or a thread.
    pub fn say(&self, channel: u64, text: &str) -> Post {
        self.post(Post { channel, content: text.into(), ..Post::default() })
    }

    pub fn reply(&self, to: &Post, text: &str) -> Post {
        let (channel, reply_to) = (to.channel, Some(to.id));
        self.post(Post { channel, reply_to, content: text.into(), pinged: true, ..Post::default() })
    }

    pub fn attach(&self, channel: u64, name: &str, bytes: impl Into<Vec<u8>>) -> Post {
        let attachments = vec![Attachment { name: name.into(), bytes: bytes.into() }];
        self.post(Post { channel, attachments, ..Post::default() })
    }

    fn post(&self, post: Post) -> Post {
        self.shared.change(|world| world.add(Post { author: PERSON, ..post }))
    }

    pub fn edit(&self, post: &Post, text: &str) {
        self.shared.change(|world| {
            let stored = world.posts.get_mut(&post.id).expect("the post exists");
            (stored.content, stored.edited_at) = (text.into(), Some(world.clock.now()));
            let edited = stored.clone();
            world.announce_post("MESSAGE_UPDATE", &edited);
        });
    }

    pub fn delete(&self, post: &Post) {
        self.remove("MESSAGE_DELETE", &[post], "id", json!(post.id.to_string()));
    }

    /// Deletes several posts of one channel at once.
    pub fn purge(&self, posts: &[&Post]) {
        let ids = posts.iter().map(|post| post.id.to_string()).collect();
        self.remove("MESSAGE_DELETE_BULK", posts, "ids", ids);
    }

    fn remove(&self, event: &str, posts: &[&Post], key: &str, ids: serde_json::Value) {
        let channel = posts[0].channel.to_string();
        let data = json!({ key: ids, "channel_id": channel, "guild_id": GUILD.to_string() });
        self.shared.change(|world| {
            world.posts.retain(|id, _| posts.iter().all(|post| post.id != *id));
            world.announce(event, |_, _| data.clone());
        });
    }

    /// Returns the thread's id, which [`say`](Self::say) takes as a channel.
    pub fn start_thread(&self, from: &Post) -> u64 {
        self.shared.change(|world| {
            let thread = Thread {
                parent: from.channel,
                last_message: None,
                archived: false,
                locked: false,
                changed_at: world.clock.now(),
            };
            world.threads.insert(from.id, thread);
        });
        from.id
    }

    pub fn archive_thread(&self, id: u64) {
        self.shared.change(|world| {
            let thread = world.threads.get_mut(&id).expect("the thread exists");
            (thread.archived, thread.changed_at) = (true, world.clock.now());
        });
    }

    pub fn lock_thread(&self, id: u64) {
        self.shared.change(|it| it.threads.get_mut(&id).expect("the thread exists").locked = true);
    }

    pub fn delete_thread(&self, id: u64) {
        self.shared.change(|world| {
            world.threads.remove(&id);
            world.posts.retain(|_, post| post.channel != id);
        });
    }

    pub fn delete_webhook(&self) {
        self.shared.change(|world| world.faults.webhook_deleted = true);
    }
}
