"""The tables of a new store. A change here needs a new `FORMAT`, and a migration that leads to it."""

FORMAT = 2
SCHEMA = """
    CREATE SCHEMA internal;
    CREATE TABLE internal.head (format INTEGER, head VARCHAR);
    CREATE TABLE internal.nodes (number INTEGER, kind VARCHAR, id VARCHAR);

    -- op is 0 for an add, 1 for a delete, and 2 for a node event, which alone has attrs and traits.
    CREATE TABLE internal.log (
        position BIGINT, src INTEGER, dst INTEGER, ts BIGINT, weight DOUBLE,
        id VARCHAR, fingerprint_0 BIGINT, fingerprint_1 BIGINT, traits BLOB,
        surprise FLOAT, earlier INTEGER, shared INTEGER, op UTINYINT, attrs VARCHAR,
        watermark BIGINT, is_late BOOLEAN, type VARCHAR
    );

    -- Users' refits and erasures, each after `position` events. A forget names its node only until that is erased.
    CREATE TABLE internal.operations (
        revision BIGINT, position BIGINT, name VARCHAR, node VARCHAR, number INTEGER, kind VARCHAR
    );

    CREATE TABLE internal.own (number INTEGER, name VARCHAR, ts BIGINT, value VARCHAR);
    CREATE TABLE internal.given_model (data BLOB);
    CREATE SEQUENCE internal.serial;
    CREATE TABLE internal.outbox (serial BIGINT, stream VARCHAR, key VARCHAR, value VARCHAR);
    CREATE TABLE internal.dead_letters (
        serial BIGINT, source VARCHAR, partition INTEGER, position BIGINT, reason VARCHAR, raw BLOB,
        arrived BIGINT, newest BIGINT,
        stored_at BIGINT,  -- by the wall clock, in seconds
        src VARCHAR, src_kind VARCHAR, dst VARCHAR, dst_kind VARCHAR,  -- as far as they could be read
        envelope BLOB  -- a Kafka record's key and headers, and its value as JSON if it came in another form
    );
    CREATE VIEW dead_letters AS SELECT source, partition, position, reason, raw FROM internal.dead_letters;
"""
