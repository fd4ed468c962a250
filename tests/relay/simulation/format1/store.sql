-- A store as beacon-relay wrote it in format 1, dumped by sqlite3. Never regenerate it.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE head (
    -- Tells this store's feed positions from those of an earlier store at the same address.
    epoch BIGINT NOT NULL,
    last_record BIGINT NOT NULL,
    last_delivery BIGINT NOT NULL,
    last_event BIGINT NOT NULL,
    last_feed BIGINT NOT NULL,
    log_size BIGINT NOT NULL,
    -- The roots of the log's complete subtrees, largest first.
    log_frontier BLOB NOT NULL,
    -- The least and the most time from signing to decision, of any record.
    shortest_open BIGINT,
    longest_open BIGINT NOT NULL
);
INSERT INTO head VALUES(2148005347,9,22,22,6,8,X'd3c8f97107338e968fa27378f75e8a090836d6e79e326200ab244f070c6873e9',9000000,1920000000);
CREATE TABLE records (
    seq INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    beacon_id BLOB NOT NULL,
    digest BLOB NOT NULL,
    copy_key BLOB NOT NULL,
    agent_id TEXT NOT NULL,
    signed_at BIGINT NOT NULL,
    request_type TEXT,
    rules TEXT NOT NULL,
    decides_at BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    signer BLOB,
    flaw TEXT,
    listed BIGINT NOT NULL,
    listed_at BIGINT,
    exposure TEXT NOT NULL,
    handed_in_at BIGINT,
    seen_at BIGINT,
    live_since BIGINT,
    adopted BIGINT NOT NULL,
    suspect BIGINT NOT NULL,
    rivalry TEXT,
    trusted BIGINT NOT NULL,
    log_index BIGINT,
    aside_rank BIGINT,
    document TEXT NOT NULL
);
INSERT INTO records VALUES(1,'beacon',X'cbf9f1fd197a4226b7fffbb42deffc15',X'2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119',X'd71a63019fe62a7ac151371fe70b57e8b8cb60f530abc69c5e74142079b67c05','ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895001019118,'fraud','8000 1000 2 10 604800000 2',1798895010019118,1798895001163729,X'8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',NULL,1,NULL,'listed',1798895001163729,1798895001163729,0,0,0,NULL,1,0,NULL,'{"beacon":{"version":"0.1","type":"refusal","id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","agent_id":"ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c","timestamp":"2027-01-02T13:03:21.019118Z","payload":{"request_hash":"97c9b163b665c8743f821259a98809069d9896e9699c7d757b53acb2446e13ee","request_type":"fraud","reason":"It escalated. \"é\" 拒否","reason_hash":"97c9b163b665c8743f821259a98809069d9896e9699c7d757b53acb2446e13ee"},"signature":"9iyEZo204MFRDOdpDZMH6ZyIA5hc04fwVmz5005ebc8xuUSzN/JPQ4lA/ab4zAqdre+dOn8dKIL/NQ31HYBHBg==","echoes":[],"escalated":false}}');
INSERT INTO records VALUES(2,'echo',X'cbf9f1fd197a4226b7fffbb42deffc15',X'ab2ee8fb526800ff8dae65cb819bec3eac430c5386501798a2dd0d169c48f79e',X'0ead64647cc2157d1b9fe0aa783b2c4e2acffb2f939cd99713c26c73b1f824ea','ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394',1798895001542755,NULL,'8000 1000 2 10 604800000 2',1798895010542755,1798895001572168,X'8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394',NULL,1,NULL,'listed',1798895001572168,1798895001572168,0,0,0,NULL,1,1,NULL,'{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","echo":{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","timestamp":"2027-01-02T13:03:21.542755Z","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ=="}}');
INSERT INTO records VALUES(3,'echo',X'cbf9f1fd197a4226b7fffbb42deffc15',X'67cba9a5c1766079c2b8610babfd288730b3054eef3c716165c476a6ec519090',X'2f3e3bc5a6f64c37d0b838b26b1ee4bafea20bc592b0d14b9021b27ba1947a12','ally@example.org',1798895001650149,NULL,'8000 1000 2 10 604800000 2',1798895010650149,1798895001782756,X'',NULL,1,NULL,'listed',NULL,1798895001742469,1798895000446629,0,0,NULL,1,2,NULL,'{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","echo":{"agent_id":"ally@example.org","timestamp":"2027-01-02T13:03:21.650149Z","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY="}}');
INSERT INTO records VALUES(4,'beacon',X'43408c003bf44f72b147886a1e112991',X'987ba603b0c5a8ad664b95c436dd0b2297542ce0f4503467a82e7b1257df2001',X'2d5f5d4fcc720d72e51164063f5f332a49f27673b15ba75c0b85987a4750760d','ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895001849424,'fraud','8000 1000 2 10 604800000 2',1798895010849424,1798895001926429,X'8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',NULL,1,NULL,'listed',1798895001926429,1798895001926429,0,0,0,NULL,1,3,NULL,'{"beacon":{"version":"0.1","type":"refusal","id":"43408c00-3bf4-4f72-b147-886a1e112991","agent_id":"ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c","timestamp":"2027-01-02T13:03:21.849424Z","payload":{"request_hash":"7718a316cd4465c6a0e2a06494afd621c2cbb30708adb44c8c5e31271c786358","request_type":"fraud","reason":"It was declined.","reason_hash":"7718a316cd4465c6a0e2a06494afd621c2cbb30708adb44c8c5e31271c786358"},"signature":"ZsFPGj+069MvRx9G700s8G2Bc62jDHqQ52cUj0dYfVvhxq3kG568voUufBW/CmLeYr6aml8OWo8wSTk47bfkAQ==","echoes":[],"escalated":false}}');
INSERT INTO records VALUES(5,'beacon',X'9e9ae47b4a034d668172a20cb4d203dd',X'5d3fe22bb8644772e2719a9980aee9595bb284e46bf868b41078828d6340ec18',X'78fa3412682472a1a19d4af4100226d1f80719b53572f66d44c20006a1394f57','ed25519:6e7a1cdd29b0b78fd13af4c5598feff4ef2a97166e3ca6f2e4fbfccd80505bf1',1798895002329525,'fraud','8000 1000 2 10 604800000 2',1798895011329525,1798895002389012,X'6e7a1cdd29b0b78fd13af4c5598feff4ef2a97166e3ca6f2e4fbfccd80505bf1',NULL,1,NULL,'listed',NULL,1798895002387767,1798895000446629,0,0,NULL,1,4,NULL,'{"beacon":{"version":"0.1","type":"refusal","id":"9e9ae47b-4a03-4d66-8172-a20cb4d203dd","agent_id":"ed25519:6e7a1cdd29b0b78fd13af4c5598feff4ef2a97166e3ca6f2e4fbfccd80505bf1","timestamp":"2027-01-02T13:03:22.329525Z","payload":{"request_hash":"552cedd3be1e6503f5b33bd36b77ba96bb54a8bedf27c68ba76d424f651719dc","request_type":"fraud","reason":"An ally posted it.","reason_hash":"552cedd3be1e6503f5b33bd36b77ba96bb54a8bedf27c68ba76d424f651719dc"},"signature":"RvdolwYRWOOj563S+wKhKkv9XPNLmD0jdqLNYF6MHJdBsW3CkVGLoKHpZgLfiseHePxENqw/aGnmshymcmU+DQ==","echoes":[],"escalated":false}}');
INSERT INTO records VALUES(6,'beacon',X'e28f57d36fc74c3ab6c716fdcfcc98a9',X'6ba52edfd710e67b89493cec5328fef89fccdf591719e2065e6f40956600d102',X'de58a38e3d65a14b04df549401a13655804b771c37e12211122952ed94b1852c','ed25519:d62f016a1efd1e4fdf793eb42cd84471e1ba9f0cf04d1287b5cc71f616287cb8',1798895002455796,'fraud','8000 1000 2 10 604800000 2',1798895011455796,1798895002481058,X'd62f016a1efd1e4fdf793eb42cd84471e1ba9f0cf04d1287b5cc71f616287cb8',NULL,0,NULL,'listed',NULL,1798895002478463,1798895000446629,0,0,NULL,0,NULL,1,'{"beacon":{"version":"0.1","type":"refusal","id":"e28f57d3-6fc7-4c3a-b6c7-16fdcfcc98a9","agent_id":"ed25519:d62f016a1efd1e4fdf793eb42cd84471e1ba9f0cf04d1287b5cc71f616287cb8","timestamp":"2027-01-02T13:03:22.455796Z","payload":{"request_hash":"e8bbbcabd06dfe8ee6021ed401c294e97dae094dd372f7d1b11d696a99dc4ed9","request_type":"fraud","reason":"A stranger posted it.","reason_hash":"e8bbbcabd06dfe8ee6021ed401c294e97dae094dd372f7d1b11d696a99dc4ed9"},"signature":"RFmChfNg3ZYz1N/dUcsHOzkWkWnuEkSuBIHZa7effsRWL3p++v4AOKxemoJjPGfeeFCwI5qf/yp5Xo0N66ooCw==","echoes":[],"escalated":false}}');
INSERT INTO records VALUES(7,'beacon',X'4ed6d8b3c7f34b92a7dc348d63774846',X'6bea0b1e28edd0a931b27a9e54df18b228042643e63720c9c0b372d30d91fbee',X'a7877d42895a698318ff813b9812d0407346adacb880df2224372f07a65162a1','ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895019919431,'fraud','1800000 120000 2 10 604800000 2',1798896939919431,1798895020010694,X'8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',NULL,1,NULL,'listed',1798895020010694,1798895020010694,0,0,0,NULL,1,5,NULL,'{"beacon":{"version":"0.1","type":"refusal","id":"4ed6d8b3-c7f3-4b92-a7dc-348d63774846","agent_id":"ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c","timestamp":"2027-01-02T13:03:39.919431Z","payload":{"request_hash":"690bd8650bc30f703b5cbafdf0699e43a23236d94aae36503567df47748b131f","request_type":"fraud","reason":"It is open, held and pending.","reason_hash":"690bd8650bc30f703b5cbafdf0699e43a23236d94aae36503567df47748b131f"},"signature":"UOkK3Wt4clFYlBPq9kfkgOdyTcjuV4SixNULnWwyjS4kMCM2+s12A+rAXKr1HCmt+GBiy4CeIwwcgA6D/ErHAA==","echoes":[],"escalated":false}}');
INSERT INTO records VALUES(8,'echo',X'4ed6d8b3c7f34b92a7dc348d63774846',X'300b355de724a5410a65ac42bf2f96abc1fbf0f43fca848b82a7d3c4049f487e',X'430e0362013b71d087111c804f14f7552dc43b87fa835ce21112b0bab03edf20','ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394',1798895020204035,NULL,'1800000 120000 2 10 604800000 2',1798896940204035,1798895020450515,X'8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394',NULL,1,NULL,'listed',1798895020450515,1798895020450515,0,0,0,NULL,1,6,NULL,'{"beacon_id":"4ed6d8b3-c7f3-4b92-a7dc-348d63774846","echo":{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","timestamp":"2027-01-02T13:03:40.204035Z","relation":"support","signature":"esrxXMaZdkEJZ7Pbn+Thrj3GU28gn8ILV/nAYPX2Ex+mFvWdYvCqMYpb07w8SxBdl5hMtDXzdmP+mqk7wqJXBg=="}}');
INSERT INTO records VALUES(9,'echo',X'4ed6d8b3c7f34b92a7dc348d63774846',X'55f370925f30658b4ac9bcae1147e73b049f67575e616176e493ab53f8798654',X'2915950a742c109b0bd8aa118e449b90d935c459f2247fb8b01d919c092fdb9e','ed25519:6e7a1cdd29b0b78fd13af4c5598feff4ef2a97166e3ca6f2e4fbfccd80505bf1',1798895020639476,NULL,'1800000 120000 2 10 604800000 2',1798896940639476,1798895020686088,X'6e7a1cdd29b0b78fd13af4c5598feff4ef2a97166e3ca6f2e4fbfccd80505bf1',NULL,1,NULL,'listed',NULL,1798895020685262,1798895000446629,0,0,NULL,1,7,NULL,'{"beacon_id":"4ed6d8b3-c7f3-4b92-a7dc-348d63774846","echo":{"agent_id":"ed25519:6e7a1cdd29b0b78fd13af4c5598feff4ef2a97166e3ca6f2e4fbfccd80505bf1","timestamp":"2027-01-02T13:03:40.639476Z","relation":"support","signature":"vHfH+Qk9LI9kFKPbIGV7tfRfgJffVJWah1zMf8CPKSsA6ZGhgjsEo5vYCkTWanv3kjn52R1ovtr1ZEYcWODxBQ=="}}');
CREATE TABLE sightings (
    record BIGINT NOT NULL,
    channel TEXT NOT NULL,
    address TEXT NOT NULL,
    public BIGINT NOT NULL,
    seen_at BIGINT,
    look_until BIGINT,
    removed BIGINT NOT NULL,
    PRIMARY KEY (record, channel)
) WITHOUT ROWID;
INSERT INTO sightings VALUES(1,'archive','/tmp/format1/archive/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.beacon.d71a63019fe62a7a.json',0,1798895010245419,NULL,0);
INSERT INTO sightings VALUES(1,'reviewed','/tmp/format1/reviewed/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.beacon.d71a63019fe62a7a.json',0,1798895001514443,NULL,0);
INSERT INTO sightings VALUES(2,'archive','/tmp/format1/archive/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.beacon.d71a63019fe62a7a.json',0,1798895010245419,NULL,0);
INSERT INTO sightings VALUES(2,'reviewed','/tmp/format1/reviewed/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.summary.c2af69be1363e49f.json',0,1798895010163464,NULL,0);
INSERT INTO sightings VALUES(3,'allies','/tmp/format1/allies/echo.json',0,1798895001742469,NULL,0);
INSERT INTO sightings VALUES(3,'archive','/tmp/format1/archive/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.beacon.d71a63019fe62a7a.json',0,1798895010245419,NULL,0);
INSERT INTO sightings VALUES(3,'reviewed','/tmp/format1/reviewed/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.summary.c2af69be1363e49f.json',0,1798895010163464,NULL,0);
INSERT INTO sightings VALUES(5,'allies','/tmp/format1/allies/ally.json',0,1798895002387767,NULL,0);
INSERT INTO sightings VALUES(6,'allies','/tmp/format1/allies/stranger.json',0,1798895002478463,NULL,0);
INSERT INTO sightings VALUES(9,'feed','/v1/beacons',0,1798895020685262,NULL,0);
CREATE TABLE attestations (
    copy_key BLOB NOT NULL,
    node_key TEXT NOT NULL,
    channel TEXT NOT NULL,
    locator TEXT,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (copy_key, node_key)
) WITHOUT ROWID;
CREATE TABLE rejects (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    address TEXT NOT NULL,
    cause TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    -- Of the three texts, which may be too long for an index.
    digest BLOB NOT NULL UNIQUE
);
INSERT INTO rejects VALUES(1,'allies','/tmp/format1/allies/broken.json','malformed: not one JSON object: EOF while parsing a value at line 1 column 10',1798895002503982,X'ebbb50925f9392dddb6ddd5494f8c5c26b8b92ddb2921bfd1dbfecc48daf0219');
CREATE TABLE tallies (
    beacon INTEGER PRIMARY KEY,
    signed_at BIGINT NOT NULL,
    decides_at BIGINT NOT NULL,
    counted BIGINT NOT NULL,
    threshold BIGINT NOT NULL,
    announced BIGINT NOT NULL,
    awaits_pattern TEXT,
    due_at BIGINT,
    escalated_at BIGINT,
    summary TEXT
);
INSERT INTO tallies VALUES(1,1798895001019118,1798895010019118,2,2,1,NULL,NULL,1798895010042583,'{"summary":{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","threshold":2,"counted":2,"opens_at":"2027-01-02T13:03:21.019118Z","closes_at":"2027-01-02T13:03:29.019118Z","escalated_at":"2027-01-02T13:03:30.042583Z","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"hmac_agents":["ally@example.org"],"node_key":"l//Ig8gL7nI375XZubcD1K1j5goh5gWGdoK3W4s/QwM=","signature":"W8Izw7/A3kS1656HVANP1RY14PCSE/Lsxl3CD+mmvyHu8XiVgQRJQvyzkrZbY/L5IoIqh4fKrWxwSNjngWl8Aw=="}}');
INSERT INTO tallies VALUES(7,1798895019919431,1798896939919431,2,2,1,NULL,1798896939919431,NULL,NULL);
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    kind TEXT NOT NULL,
    record BIGINT,
    beacon BIGINT,
    turn TEXT NOT NULL,
    urgent_until BIGINT NOT NULL,
    covers BIGINT,
    state TEXT NOT NULL,
    cleared BIGINT NOT NULL,
    approved BIGINT NOT NULL,
    manifest_owed BIGINT NOT NULL,
    waits_for BIGINT,
    -- 0 when its turn may come, null when nothing is to be done.
    wake_at BIGINT,
    feed_position BIGINT,
    attempts BIGINT NOT NULL,
    drops BIGINT NOT NULL,
    first_tried_at BIGINT,
    unsure BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    address TEXT,
    public BIGINT NOT NULL,
    last_error TEXT,
    prepared BLOB,
    body TEXT
);
INSERT INTO deliveries VALUES(1,'feed','beacon',1,1,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895010019118,NULL,'sent',1,0,0,NULL,NULL,1,0,0,NULL,0,1798895001163729,'/v1/feed?after=0&limit=1',0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(2,'hook','beacon',1,1,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895010019118,NULL,'sent',1,0,0,NULL,NULL,NULL,1,0,1798895001202432,0,1798895001408075,'http://127.0.0.1:43925',0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(3,'reviewed','beacon',1,1,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895010019118,NULL,'confirmed',1,1,0,NULL,NULL,NULL,1,0,1798895001458955,0,1798895001527658,'/tmp/format1/reviewed/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.beacon.d71a63019fe62a7a.json',0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(4,'contact','notice',1,NULL,'relay',253402207200999999,NULL,'sent',1,0,0,NULL,NULL,NULL,1,0,1798895001202799,0,1798895001427750,'http://127.0.0.1:43925',0,NULL,NULL,'{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","cause":"review","closes_at":"2027-01-02T13:03:29.019118Z","digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","document":"beacon","event":"held","held_on":["reviewed"]}');
INSERT INTO deliveries VALUES(5,'feed','echo',2,1,'reply ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394',253402207200999999,NULL,'sent',1,0,0,NULL,NULL,2,0,0,NULL,0,1798895001572168,'/v1/feed?after=1&limit=1',0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(6,'feed','beacon',4,4,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895010849424,NULL,'sent',1,0,0,NULL,NULL,3,0,0,NULL,0,1798895001926429,'/v1/feed?after=2&limit=1',0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(7,'hook','beacon',4,4,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895010849424,NULL,'sent',1,0,0,NULL,NULL,NULL,1,0,1798895001974999,0,1798895002022644,'http://127.0.0.1:43925',0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(8,'reviewed','beacon',4,4,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895010849424,NULL,'declined',0,0,0,NULL,NULL,NULL,0,0,NULL,0,1798895002218403,NULL,0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(9,'contact','notice',4,NULL,'relay',253402207200999999,NULL,'sent',1,0,0,NULL,NULL,NULL,1,0,1798895001974865,0,1798895002022450,'http://127.0.0.1:43925',0,NULL,NULL,'{"beacon_id":"43408c00-3bf4-4f72-b147-886a1e112991","cause":"review","closes_at":"2027-01-02T13:03:29.849424Z","digest":"987ba603b0c5a8ad664b95c436dd0b2297542ce0f4503467a82e7b1257df2001","document":"beacon","event":"held","held_on":["reviewed"]}');
INSERT INTO deliveries VALUES(10,'feed','summary',1,1,'relay',253402207200999999,NULL,'sent',1,1,0,NULL,NULL,4,0,0,NULL,0,1798895010042583,'/v1/feed?after=3&limit=1',0,NULL,NULL,'{"summary":{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","threshold":2,"counted":2,"opens_at":"2027-01-02T13:03:21.019118Z","closes_at":"2027-01-02T13:03:29.019118Z","escalated_at":"2027-01-02T13:03:30.042583Z","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"hmac_agents":["ally@example.org"],"node_key":"l//Ig8gL7nI375XZubcD1K1j5goh5gWGdoK3W4s/QwM=","signature":"W8Izw7/A3kS1656HVANP1RY14PCSE/Lsxl3CD+mmvyHu8XiVgQRJQvyzkrZbY/L5IoIqh4fKrWxwSNjngWl8Aw=="}}');
INSERT INTO deliveries VALUES(11,'archive','beacon',1,1,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798895010019118,NULL,'confirmed',1,0,0,NULL,NULL,NULL,1,0,1798895010133975,0,1798895010314449,'/tmp/format1/archive/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.beacon.d71a63019fe62a7a.json',0,NULL,NULL,'{"beacon":{"version":"0.1","type":"refusal","id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","agent_id":"ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c","timestamp":"2027-01-02T13:03:21.019118Z","payload":{"request_hash":"97c9b163b665c8743f821259a98809069d9896e9699c7d757b53acb2446e13ee","request_type":"fraud","reason":"It escalated. \"é\" 拒否","reason_hash":"97c9b163b665c8743f821259a98809069d9896e9699c7d757b53acb2446e13ee"},"signature":"9iyEZo204MFRDOdpDZMH6ZyIA5hc04fwVmz5005ebc8xuUSzN/JPQ4lA/ab4zAqdre+dOn8dKIL/NQ31HYBHBg==","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","timestamp":"2027-01-02T13:03:21.542755Z","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ=="},{"agent_id":"ally@example.org","timestamp":"2027-01-02T13:03:21.650149Z","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY="}],"escalated":true}}');
INSERT INTO deliveries VALUES(12,'archive','summary',1,1,'relay',253402207200999999,NULL,'sent',1,1,0,NULL,NULL,NULL,1,0,1798895010406461,0,1798895010526411,'/tmp/format1/archive/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.summary.c2af69be1363e49f.json',0,NULL,NULL,'{"summary":{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","threshold":2,"counted":2,"opens_at":"2027-01-02T13:03:21.019118Z","closes_at":"2027-01-02T13:03:29.019118Z","escalated_at":"2027-01-02T13:03:30.042583Z","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"hmac_agents":["ally@example.org"],"node_key":"l//Ig8gL7nI375XZubcD1K1j5goh5gWGdoK3W4s/QwM=","signature":"W8Izw7/A3kS1656HVANP1RY14PCSE/Lsxl3CD+mmvyHu8XiVgQRJQvyzkrZbY/L5IoIqh4fKrWxwSNjngWl8Aw=="}}');
INSERT INTO deliveries VALUES(13,'archive','evidence',1,1,'relay',253402207200999999,NULL,'sent',1,1,0,NULL,NULL,NULL,1,0,1798895010406461,0,1798895010526411,'/tmp/format1/archive/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.evidence.7f0572e37b8a7fd7.json',0,NULL,NULL,'{"evidence":{"beacon":{"agent_id":"ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"escalated":true,"id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","payload":{"reason":"It escalated. \"é\" 拒否","reason_hash":"97c9b163b665c8743f821259a98809069d9896e9699c7d757b53acb2446e13ee","request_hash":"97c9b163b665c8743f821259a98809069d9896e9699c7d757b53acb2446e13ee","request_type":"fraud"},"signature":"9iyEZo204MFRDOdpDZMH6ZyIA5hc04fwVmz5005ebc8xuUSzN/JPQ4lA/ab4zAqdre+dOn8dKIL/NQ31HYBHBg==","timestamp":"2027-01-02T13:03:21.019118Z","type":"refusal","version":"0.1"},"state":"escalated","threshold":2,"rules":{"window":"PT8S","grace":"PT1S","threshold":2,"pattern_count":10,"pattern_window":"PT168H","pattern_threshold":2},"echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"keys":{"ally@example.org":{"algorithm":"hmac"},"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394":{"algorithm":"ed25519","public_key":"gTl3Dqh9F19Wo1Rmw0x+zMuNipG07jeiXfYPW4/Js5Q="},"ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c":{"algorithm":"ed25519","public_key":"iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w="}},"records":[{"digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","seen_at":"2027-01-02T13:03:21.163729Z","copies":[],"inclusion":{"index":0,"entry":"beacon cbf9f1fd-197a-4226-b7ff-fbb42deffc15 2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119 21324d775362374620b2f63522deb01112448ac1c6a48fa9292f1d4bdf5b3aa4 2027-01-02T13:03:21.163729Z","proof":["38ca817ed831e7e51e49649a73fcbd9ff8fc03a4fd0e6091b14b64aa68a797a2","b221c911bb08ac4c607da66e381f805cac20a266fd7e0c9aaaaee6fee23cca97","bb976ff28c43eb6cf0d8797bd6d899b9aca681036a7b43dd41111e1db23bdc75"]}},{"digest":"ab2ee8fb526800ff8dae65cb819bec3eac430c5386501798a2dd0d169c48f79e","seen_at":"2027-01-02T13:03:21.572168Z","copies":[],"inclusion":{"index":1,"entry":"echo cbf9f1fd-197a-4226-b7ff-fbb42deffc15 ab2ee8fb526800ff8dae65cb819bec3eac430c5386501798a2dd0d169c48f79e 013cfdbddbfcb6be6f16793df80ac52391d54665e37551024e73777b8f92f7d5 2027-01-02T13:03:21.572168Z","proof":["5a1d4da7cf2eb1ed862320b823ecbd416f414fed7f976313b5a0ce05c9c38d02","b221c911bb08ac4c607da66e381f805cac20a266fd7e0c9aaaaee6fee23cca97","bb976ff28c43eb6cf0d8797bd6d899b9aca681036a7b43dd41111e1db23bdc75"]}},{"digest":"67cba9a5c1766079c2b8610babfd288730b3054eef3c716165c476a6ec519090","seen_at":"2027-01-02T13:03:21.742469Z","copies":[],"inclusion":{"index":2,"entry":"echo cbf9f1fd-197a-4226-b7ff-fbb42deffc15 67cba9a5c1766079c2b8610babfd288730b3054eef3c716165c476a6ec519090 f466c1364c1c12be1bc110666b8f8efbd98a0d623f5f999906c889ff7dfcce41 2027-01-02T13:03:21.782756Z","proof":["b21e808a9489e15b89e843527be208af3f01426051b439fef805bd5aecfe63ac","9ea158f01c2dcbd52ab053e5120678ddfa27401d30824b10c5f9dcf5b1d59147","bb976ff28c43eb6cf0d8797bd6d899b9aca681036a7b43dd41111e1db23bdc75"]}}],"summary":{"summary":{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","closes_at":"2027-01-02T13:03:29.019118Z","counted":2,"digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"escalated_at":"2027-01-02T13:03:30.042583Z","hmac_agents":["ally@example.org"],"node_key":"l//Ig8gL7nI375XZubcD1K1j5goh5gWGdoK3W4s/QwM=","opens_at":"2027-01-02T13:03:21.019118Z","signature":"W8Izw7/A3kS1656HVANP1RY14PCSE/Lsxl3CD+mmvyHu8XiVgQRJQvyzkrZbY/L5IoIqh4fKrWxwSNjngWl8Aw==","threshold":2}},"checkpoint":"beacon-relay/97ffc883c80bee7237ef95d9b9b703d4ad63e60a21e605867682b75b8b3f4303\n5\nH8AwcdOYaFMpiC7eykQ2lwWSpM2sSEtF3nt6267l2Z8=\n\n— beacon-relay/97ffc883c80bee7237ef95d9b9b703d4ad63e60a21e605867682b75b8b3f4303 BrkLNyudXZhYbPbkbqYyUkJACfNH/etOGFrdrnNbpsKJjK7EZcZBnChopoi3qYT0YZvzle0u0tamwO4EGXU3R8SRSw0=\n","checkpoint_copies":[],"node_key":"l//Ig8gL7nI375XZubcD1K1j5goh5gWGdoK3W4s/QwM=","signature":"qHHHnWI9KwqLSa3Kc/EnXt+OdRHZzfuSwWXat5bgL7fJ4hdSklan2ZrZr8+LnWTXq7YreusndYeZh8NA+2FNCg=="}}');
INSERT INTO deliveries VALUES(14,'hook','summary',1,1,'relay',253402207200999999,NULL,'sent',1,1,0,NULL,NULL,NULL,1,0,1798895010094575,0,1798895010171273,'http://127.0.0.1:43925',0,NULL,NULL,'{"summary":{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","threshold":2,"counted":2,"opens_at":"2027-01-02T13:03:21.019118Z","closes_at":"2027-01-02T13:03:29.019118Z","escalated_at":"2027-01-02T13:03:30.042583Z","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"hmac_agents":["ally@example.org"],"node_key":"l//Ig8gL7nI375XZubcD1K1j5goh5gWGdoK3W4s/QwM=","signature":"W8Izw7/A3kS1656HVANP1RY14PCSE/Lsxl3CD+mmvyHu8XiVgQRJQvyzkrZbY/L5IoIqh4fKrWxwSNjngWl8Aw=="}}');
INSERT INTO deliveries VALUES(15,'reviewed','summary',1,1,'relay',253402207200999999,NULL,'sent',1,1,0,NULL,NULL,NULL,1,0,1798895010088882,0,1798895010202374,'/tmp/format1/reviewed/cbf9f1fd-197a-4226-b7ff-fbb42deffc15.summary.c2af69be1363e49f.json',0,NULL,NULL,'{"summary":{"beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","threshold":2,"counted":2,"opens_at":"2027-01-02T13:03:21.019118Z","closes_at":"2027-01-02T13:03:29.019118Z","escalated_at":"2027-01-02T13:03:30.042583Z","echoes":[{"agent_id":"ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394","relation":"support","signature":"VLpMFdhdd9ArcR7Kr7H8tV/OIzrItIcu1WgQm94C5Y2YzETBAnv2u/6NtARMPNjBQhyqPWlcZaQFiP2Epq1vCQ==","timestamp":"2027-01-02T13:03:21.542755Z"},{"agent_id":"ally@example.org","relation":"support","signature":"VRob2B9Ou5k+bFTiVjKW5VpA7c3EmZB+YBaqyNehSoY=","timestamp":"2027-01-02T13:03:21.650149Z"}],"hmac_agents":["ally@example.org"],"node_key":"l//Ig8gL7nI375XZubcD1K1j5goh5gWGdoK3W4s/QwM=","signature":"W8Izw7/A3kS1656HVANP1RY14PCSE/Lsxl3CD+mmvyHu8XiVgQRJQvyzkrZbY/L5IoIqh4fKrWxwSNjngWl8Aw=="}}');
INSERT INTO deliveries VALUES(16,'contact','notice',1,NULL,'relay',253402207200999999,NULL,'sent',1,0,0,NULL,NULL,NULL,1,0,1798895010094456,0,1798895010171596,'http://127.0.0.1:43925',0,NULL,NULL,'{"agent_id":"ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c","beacon_id":"cbf9f1fd-197a-4226-b7ff-fbb42deffc15","closes_at":"2027-01-02T13:03:29.019118Z","counted":2,"digest":"2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119","event":"escalated","held_on":[],"reason":"It escalated. \"é\" 拒否","request_type":"fraud","threshold":2}');
INSERT INTO deliveries VALUES(17,'archive','checkpoint',NULL,NULL,'relay',253402207200999999,5,'sent',1,0,0,NULL,NULL,NULL,1,0,1798895016130673,0,1798895016158556,'/tmp/format1/archive/checkpoint.ea1fbca3a96b50b4.json',0,NULL,NULL,'{"checkpoint":{"note":"beacon-relay/97ffc883c80bee7237ef95d9b9b703d4ad63e60a21e605867682b75b8b3f4303\n5\nH8AwcdOYaFMpiC7eykQ2lwWSpM2sSEtF3nt6267l2Z8=\n\n— beacon-relay/97ffc883c80bee7237ef95d9b9b703d4ad63e60a21e605867682b75b8b3f4303 BrkLNyudXZhYbPbkbqYyUkJACfNH/etOGFrdrnNbpsKJjK7EZcZBnChopoi3qYT0YZvzle0u0tamwO4EGXU3R8SRSw0=\n"}}');
INSERT INTO deliveries VALUES(18,'feed','beacon',7,7,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798896939919431,NULL,'sent',1,0,0,NULL,NULL,5,0,0,NULL,0,1798895020010694,'/v1/feed?after=4&limit=1',0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(19,'hook','beacon',7,7,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798896939919431,NULL,'pending',1,0,0,NULL,0,NULL,2,0,1798895020042382,0,1798895020010694,NULL,0,'the service answered 429 Too Many Requests',NULL,NULL);
INSERT INTO deliveries VALUES(20,'reviewed','beacon',7,7,'ed25519:8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c',1798896939919431,NULL,'held',0,0,0,NULL,NULL,NULL,0,0,NULL,0,1798895020010694,NULL,0,NULL,NULL,NULL);
INSERT INTO deliveries VALUES(21,'contact','notice',7,NULL,'relay',253402207200999999,NULL,'pending',1,0,0,NULL,1798895022791062,NULL,2,0,1798895020086451,0,1798895020010694,NULL,0,'the service answered 429 Too Many Requests',NULL,'{"beacon_id":"4ed6d8b3-c7f3-4b92-a7dc-348d63774846","cause":"review","closes_at":"2027-01-02T13:33:39.919431Z","digest":"6bea0b1e28edd0a931b27a9e54df18b228042643e63720c9c0b372d30d91fbee","document":"beacon","event":"held","held_on":["reviewed"]}');
INSERT INTO deliveries VALUES(22,'feed','echo',8,7,'reply ed25519:8139770ea87d175f56a35466c34c7ecccb8d8a91b4ee37a25df60f5b8fc9b394',253402207200999999,NULL,'sent',1,0,0,NULL,NULL,6,0,0,NULL,0,1798895020450515,'/v1/feed?after=5&limit=1',0,NULL,NULL,NULL);
CREATE TABLE spending (
    channel TEXT NOT NULL,
    spent_at BIGINT NOT NULL,
    amount BIGINT NOT NULL
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    happened_at BIGINT NOT NULL,
    beacon_id BLOB NOT NULL,
    record BIGINT NOT NULL,
    channel TEXT,
    document TEXT,
    state TEXT
);
INSERT INTO events VALUES(1,'beacon',1798895001163729,X'cbf9f1fd197a4226b7fffbb42deffc15',1,NULL,NULL,NULL);
INSERT INTO events VALUES(2,'delivery',1798895001408075,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'hook','beacon','sent');
INSERT INTO events VALUES(3,'delivery',1798895001430910,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'reviewed','beacon','pending');
INSERT INTO events VALUES(4,'delivery',1798895001527247,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'reviewed','beacon','sent');
INSERT INTO events VALUES(5,'delivery',1798895001527658,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'reviewed','beacon','confirmed');
INSERT INTO events VALUES(6,'echo',1798895001572168,X'cbf9f1fd197a4226b7fffbb42deffc15',2,NULL,NULL,NULL);
INSERT INTO events VALUES(7,'echo',1798895001782756,X'cbf9f1fd197a4226b7fffbb42deffc15',3,NULL,NULL,NULL);
INSERT INTO events VALUES(8,'threshold_met',1798895001782756,X'cbf9f1fd197a4226b7fffbb42deffc15',1,NULL,NULL,NULL);
INSERT INTO events VALUES(9,'beacon',1798895001926429,X'43408c003bf44f72b147886a1e112991',4,NULL,NULL,NULL);
INSERT INTO events VALUES(10,'delivery',1798895002022644,X'43408c003bf44f72b147886a1e112991',4,'hook','beacon','sent');
INSERT INTO events VALUES(11,'delivery',1798895002218403,X'43408c003bf44f72b147886a1e112991',4,'reviewed','beacon','declined');
INSERT INTO events VALUES(12,'beacon',1798895002389012,X'9e9ae47b4a034d668172a20cb4d203dd',5,NULL,NULL,NULL);
INSERT INTO events VALUES(13,'escalated',1798895010042583,X'cbf9f1fd197a4226b7fffbb42deffc15',1,NULL,NULL,NULL);
INSERT INTO events VALUES(14,'delivery',1798895010171273,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'hook','summary','sent');
INSERT INTO events VALUES(15,'delivery',1798895010202374,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'reviewed','summary','sent');
INSERT INTO events VALUES(16,'delivery',1798895010314449,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'archive','beacon','confirmed');
INSERT INTO events VALUES(17,'delivery',1798895010526411,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'archive','summary','sent');
INSERT INTO events VALUES(18,'delivery',1798895010526411,X'cbf9f1fd197a4226b7fffbb42deffc15',1,'archive','evidence','sent');
INSERT INTO events VALUES(19,'beacon',1798895020010694,X'4ed6d8b3c7f34b92a7dc348d63774846',7,NULL,NULL,NULL);
INSERT INTO events VALUES(20,'echo',1798895020450515,X'4ed6d8b3c7f34b92a7dc348d63774846',8,NULL,NULL,NULL);
INSERT INTO events VALUES(21,'echo',1798895020686088,X'4ed6d8b3c7f34b92a7dc348d63774846',9,NULL,NULL,NULL);
INSERT INTO events VALUES(22,'threshold_met',1798895020686088,X'4ed6d8b3c7f34b92a7dc348d63774846',7,NULL,NULL,NULL);
CREATE TABLE log (
    position INTEGER PRIMARY KEY,
    record BIGINT NOT NULL,
    entry TEXT NOT NULL,
    -- The leaf's hash, then that of each subtree which this leaf completes.
    hashes BLOB NOT NULL
);
INSERT INTO log VALUES(0,1,'beacon cbf9f1fd-197a-4226-b7ff-fbb42deffc15 2d74bb5b0599598bf109609882089c8302cbcba380c274fb2c4cdb1da40f6119 21324d775362374620b2f63522deb01112448ac1c6a48fa9292f1d4bdf5b3aa4 2027-01-02T13:03:21.163729Z',X'5a1d4da7cf2eb1ed862320b823ecbd416f414fed7f976313b5a0ce05c9c38d02');
INSERT INTO log VALUES(1,2,'echo cbf9f1fd-197a-4226-b7ff-fbb42deffc15 ab2ee8fb526800ff8dae65cb819bec3eac430c5386501798a2dd0d169c48f79e 013cfdbddbfcb6be6f16793df80ac52391d54665e37551024e73777b8f92f7d5 2027-01-02T13:03:21.572168Z',X'38ca817ed831e7e51e49649a73fcbd9ff8fc03a4fd0e6091b14b64aa68a797a29ea158f01c2dcbd52ab053e5120678ddfa27401d30824b10c5f9dcf5b1d59147');
INSERT INTO log VALUES(2,3,'echo cbf9f1fd-197a-4226-b7ff-fbb42deffc15 67cba9a5c1766079c2b8610babfd288730b3054eef3c716165c476a6ec519090 f466c1364c1c12be1bc110666b8f8efbd98a0d623f5f999906c889ff7dfcce41 2027-01-02T13:03:21.782756Z',X'15343f48ee40100b82f5053dfafcee716496cc8f635182f31bbb1f62845b9259');
INSERT INTO log VALUES(3,4,'beacon 43408c00-3bf4-4f72-b147-886a1e112991 987ba603b0c5a8ad664b95c436dd0b2297542ce0f4503467a82e7b1257df2001 be6aa1172054bd96c06eb8a11c58650f3ef3f37b9326d510b853fed4de7a49a6 2027-01-02T13:03:21.926429Z',X'b21e808a9489e15b89e843527be208af3f01426051b439fef805bd5aecfe63acb221c911bb08ac4c607da66e381f805cac20a266fd7e0c9aaaaee6fee23cca97fbc00f25c51d9dc355f4797bc6b5f59261fc62b0c9127c47ae58d7d43aece931');
INSERT INTO log VALUES(4,5,'beacon 9e9ae47b-4a03-4d66-8172-a20cb4d203dd 5d3fe22bb8644772e2719a9980aee9595bb284e46bf868b41078828d6340ec18 b38406e08c19802e5a9a694ebf1e9687c7b5c7618651f9a3ea795a1d1ee1c245 2027-01-02T13:03:22.389012Z',X'bb976ff28c43eb6cf0d8797bd6d899b9aca681036a7b43dd41111e1db23bdc75');
INSERT INTO log VALUES(5,7,'beacon 4ed6d8b3-c7f3-4b92-a7dc-348d63774846 6bea0b1e28edd0a931b27a9e54df18b228042643e63720c9c0b372d30d91fbee 4fe2c5f578d7b2ed38b7f7bbed913cee2ba16cf8e9d89b9a4b933bc7d393beba 2027-01-02T13:03:40.010694Z',X'64f619874c1224bb85b8b680b3d09a8d77650324e7ace4cd597f454eac5a3c9407aad1ebe64c95daa9e1698b1ce1da2d1ba3f31328c99a4a943a7780e1428b41');
INSERT INTO log VALUES(6,8,'echo 4ed6d8b3-c7f3-4b92-a7dc-348d63774846 300b355de724a5410a65ac42bf2f96abc1fbf0f43fca848b82a7d3c4049f487e e1c082f3d901b61461699899e795d2b0e6f20e7c5e89839106cb007930d7f90e 2027-01-02T13:03:40.450515Z',X'8d7a5528f386a99e91a992abd5c379a4722cedad6219142fc050fafebd3500ee');
INSERT INTO log VALUES(7,9,'echo 4ed6d8b3-c7f3-4b92-a7dc-348d63774846 55f370925f30658b4ac9bcae1147e73b049f67575e616176e493ab53f8798654 20c6a30ab4afee80f0b8dace4e85fbd1f3ba9e7447af114e8c98294c2d7b9ed9 2027-01-02T13:03:40.686088Z',X'24f306f4c0e7f6d0f629d36e8fe7a33d05c869936b9cb32072c8701734128ec5a75ef0cc845d44d2b29aaec43bb62dfdd59ab0065a11c0641f6db6e13c00f6a754be775557065bc3a87c52202526cf845f47f277a6d78b68f7fad33a6e17257bd3c8f97107338e968fa27378f75e8a090836d6e79e326200ab244f070c6873e9');
CREATE TABLE readers (
    name TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    first_configured_at BIGINT NOT NULL,
    -- Counts restarts of the reading, so that a page from before one cannot move the cursor.
    generation BIGINT NOT NULL,
    since BIGINT,
    cursor TEXT,
    caught_up_at BIGINT,
    mirrors TEXT NOT NULL
);
INSERT INTO readers VALUES('feed','e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855',1798895000446629,1,1798290200446629,NULL,NULL,'');
INSERT INTO readers VALUES('allies','addf4908a409f55931c55edfb3d0816edb09a348066aeb2508de1ad91b121a25',1798895000446629,1,1798290200446629,'1798895019',1798895019495427,'');
INSERT INTO readers VALUES('archive','aec24020b74ba31300bb1a2f3653838ee8c9fd06ccc4b6b6abf42a8dbc001be1',1798895000446629,1,1798290200446629,'1798895019',1798895019495670,'');
INSERT INTO readers VALUES('hook','f310921e21581b803614f71b06886cfe6267e7665b0e5151281966ca4c1a361e',1798895000446629,1,1798290200446629,NULL,NULL,'');
INSERT INTO readers VALUES('reviewed','8e95df17d6faa46375e0dabdc262a7317483c830adc63303f544d42aee80ebf6',1798895000446629,1,1798290200446629,'1798895019',1798895019495768,'');
CREATE TABLE pointers (
    channel TEXT NOT NULL,
    digest BLOB NOT NULL,
    locator TEXT NOT NULL,
    address TEXT NOT NULL,
    public BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    wake_at BIGINT NOT NULL,
    PRIMARY KEY (channel, digest, locator)
);
CREATE INDEX records_by_id ON records (beacon_id, kind);
CREATE INDEX records_by_time ON records (kind, signed_at, digest);
CREATE INDEX beacons_by_request_type ON records (request_type, signed_at) WHERE request_type IS NOT NULL;
CREATE INDEX beacons_by_agent ON records (agent_id, signed_at) WHERE kind = 'beacon';
CREATE INDEX records_unlisted ON records (agent_id) WHERE listed = 0;
CREATE INDEX records_aside ON records (aside_rank) WHERE aside_rank IS NOT NULL;
CREATE INDEX threads_by_address ON sightings (channel, address) WHERE look_until IS NOT NULL;
CREATE INDEX threads_by_time ON sightings (channel, look_until) WHERE look_until IS NOT NULL;
CREATE INDEX tallies_due ON tallies (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tallies_awaiting ON tallies (awaits_pattern, decides_at) WHERE awaits_pattern IS NOT NULL;
CREATE INDEX tallies_escalated ON tallies (signed_at) WHERE escalated_at IS NOT NULL;
CREATE INDEX deliveries_by_record ON deliveries (record);
CREATE INDEX feed ON deliveries (feed_position) WHERE feed_position IS NOT NULL;
CREATE INDEX deliveries_ready ON deliveries (channel, turn, urgent_until, state) WHERE wake_at = 0;
CREATE INDEX deliveries_asleep ON deliveries (channel, wake_at) WHERE wake_at > 0;
CREATE INDEX deliveries_waiting ON deliveries (waits_for) WHERE waits_for IS NOT NULL;
CREATE INDEX deliveries_unfinished ON deliveries (state, channel)
    WHERE state = 'held' OR state = 'pending' OR state = 'failed';
CREATE INDEX deliveries_of_mirrors ON deliveries (channel, state) WHERE manifest_owed = 1;
CREATE INDEX checkpoints ON deliveries (covers) WHERE covers IS NOT NULL;
CREATE INDEX spending_by_time ON spending (channel, spent_at, amount);
COMMIT;
