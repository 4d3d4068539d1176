-- The feed: revisions in commit order, within epochs that no restore or failover can extend.

-- Takes the next revision, and holds the counter until commit. The hub stays in the open epoch, since its fence
-- proves that none of its commits was lost. Anyone else opens a new one: after a failover they would otherwise
-- give a lost revision's number to different content.
CREATE OR REPLACE FUNCTION hubsync.feed_advance(new_epoch boolean DEFAULT true) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    taken bigint;
BEGIN
    IF new_epoch THEN
        -- A command that is cut off or suspended must not keep the counter from the hub.
        SET LOCAL idle_in_transaction_session_timeout = '5s';
        INSERT INTO hubsync.epochs SELECT epoch, revision FROM hubsync.feed FOR UPDATE;
    END IF;
    UPDATE hubsync.feed
    SET revision = revision + 1, advanced_at = now(), epoch = CASE WHEN new_epoch THEN gen_random_uuid() ELSE epoch END
    RETURNING revision INTO taken;
    NOTIFY hubsync;
    RETURN taken;
END $$;

-- Every epoch with the last revision that this database can vouch for in it.
CREATE OR REPLACE VIEW hubsync.vouched AS
SELECT epoch, revision AS last_revision FROM hubsync.feed
UNION ALL
SELECT epoch, last_revision FROM hubsync.epochs;

-- A lease is free at once when the backend that took it has ended. Null stands for one behind a pooler.
CREATE OR REPLACE FUNCTION hubsync.backend_gone(backend integer) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT backend IS NOT NULL AND NOT EXISTS (SELECT FROM pg_stat_get_activity(backend))
$$;
