-- A leaf's session. Functions named leaf_* are all that a leaf may call: each finds its caller by session_user,
-- and none locks a row that the hub writes.

-- The oldest and newest protocol that these functions speak. A leaf checks this, never the schema version.
CREATE OR REPLACE FUNCTION hubsync.leaf_protocols() RETURNS int4range
LANGUAGE sql IMMUTABLE AS $$ SELECT int4range(1, 1, '[]') $$;

-- The calling leaf's name. Raises unless `holder` is the process that may act for it; null asks for any.
CREATE OR REPLACE FUNCTION hubsync.caller(holder uuid) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    me record;
BEGIN
    SELECT l.name, s.holder INTO me
    FROM hubsync.leaves l LEFT JOIN hubsync.leaf_states s ON s.leaf = l.name
    WHERE l.role = session_user;
    IF NOT FOUND THEN
        RAISE 'the role % is not a registered leaf: use the URL that "hubsync leaf add" prints', session_user
            USING ERRCODE = 'HS002';
    ELSIF holder IS NOT NULL AND me.holder IS DISTINCT FROM holder THEN
        RAISE 'another process now acts for leaf %, or it was rebound', me.name USING ERRCODE = 'HS001';
    END IF;
    RETURN me.name;
END $$;

CREATE OR REPLACE FUNCTION hubsync.refuse_top_hub(leaf text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE 'leaf % is pointed at the top hub itself: give it the kubeconfig of a leaf hub', leaf USING ERRCODE = 'HS002';
END $$;

-- Binds the leaf to its cluster and takes its lease. Returns its name, or null while another process acts.
CREATE OR REPLACE FUNCTION hubsync.leaf_join(holder uuid, cluster_id text, version text, pooled boolean) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    me text := hubsync.caller(NULL);
    top_hub text := (SELECT hub_id FROM hubsync.feed);
    rival text := (SELECT leaf FROM hubsync.leaf_states s WHERE s.cluster_id = cluster_id AND leaf <> me);
BEGIN
    IF cluster_id = top_hub THEN
        PERFORM hubsync.refuse_top_hub(me);
    ELSIF rival IS NOT NULL THEN
        RAISE 'this cluster already runs as another leaf: "hubsync leaf remove" or "hubsync leaf rebind" that one first'
            USING ERRCODE = 'HS002';
    ELSIF EXISTS (SELECT FROM hubsync.leaf_states s WHERE leaf = me AND s.cluster_id NOT IN (cluster_id, coalesce(top_hub, ''))) THEN
        RAISE 'leaf % is bound to another cluster: if that was rebuilt, run "hubsync leaf rebind %"', me, me
            USING ERRCODE = 'HS002';
    END IF;
    INSERT INTO hubsync.leaf_states (leaf) VALUES (me) ON CONFLICT DO NOTHING;
    UPDATE hubsync.leaf_states s
    SET holder = holder, cluster_id = left(cluster_id, 64), version = left(version, 64), last_seen = now(), complete = false,
        backend = CASE WHEN NOT pooled THEN pg_backend_pid() END
    WHERE leaf = me AND (
        s.holder IS NULL OR s.holder = holder OR hubsync.backend_gone(s.backend)
        OR s.last_seen < now() - interval '30 seconds'  -- a leaf stops acting after 25 s without an answer
    );
    RETURN CASE WHEN FOUND THEN me END;
END $$;

CREATE OR REPLACE FUNCTION hubsync.leaf_leave(holder uuid) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE hubsync.leaf_states s SET holder = NULL WHERE leaf = hubsync.caller(NULL) AND s.holder = $1
$$;

-- Not for a cursor from before the leaf was added: it may have been reached under other labels.
CREATE OR REPLACE FUNCTION hubsync.leaf_vouches(holder uuid, epoch uuid, revision bigint) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT $3 >= l.first_revision AND EXISTS (SELECT FROM hubsync.vouched e WHERE e.epoch = $2 AND e.last_revision >= $3)
    FROM hubsync.leaves l WHERE l.name = hubsync.caller(holder)
$$;

-- For a cursor that was not vouched for. Gives a new one once a hub that has mirrored everything has shown itself
-- alive after `since`, which the first call hands out: whatever was stored before then may be as stale as the rest.
CREATE OR REPLACE FUNCTION hubsync.leaf_resync(holder uuid, since timestamptz, labels jsonb)
RETURNS TABLE (asked_at timestamptz, epoch uuid, revision bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    me text := hubsync.caller(holder);
BEGIN
    IF pg_column_size(labels) > 262144 THEN
        RAISE 'recorded labels are limited to 256 KiB' USING ERRCODE = 'program_limit_exceeded';
    END IF;
    asked_at := coalesce(since, now());
    SELECT f.epoch, f.revision INTO epoch, revision FROM hubsync.feed f, hubsync.lease l WHERE l.synced_at > since;
    IF FOUND THEN
        UPDATE hubsync.leaf_states SET waiting = false, resynced_at = now(), recorded_labels = labels WHERE leaf = me;
    ELSE
        UPDATE hubsync.leaf_states SET waiting = true, complete = false WHERE leaf = me AND NOT waiting;
    END IF;
    RETURN NEXT;
END $$;

-- The heartbeat, and what has changed among its exceptions. A null cursor leaves the last one as it is.
CREATE OR REPLACE FUNCTION hubsync.leaf_ack(
    holder uuid, epoch uuid, revision bigint, complete boolean, replace boolean, raised jsonb, cleared jsonb
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    me text;
    most CONSTANT integer := 10000;
BEGIN
    IF NOT replace AND raised = '[]' AND cleared = '[]' THEN
        SET LOCAL synchronous_commit = off;  -- the next heartbeat says the same
    END IF;
    UPDATE hubsync.leaf_states s
    SET last_seen = now(), epoch = coalesce(epoch, s.epoch), revision = coalesce(revision, s.revision),
        complete = coalesce(complete, s.complete), waiting = s.waiting AND epoch IS NULL,
        recorded_labels = nullif(s.recorded_labels, l.labels)
    FROM hubsync.leaves l
    WHERE l.role = session_user AND s.leaf = l.name AND s.holder = holder
    RETURNING s.leaf INTO me;
    IF NOT FOUND THEN
        me := hubsync.caller(coalesce(holder, gen_random_uuid()));
    END IF;

    IF replace THEN
        DELETE FROM hubsync.exceptions
        WHERE leaf = me AND (kind, namespace, name) NOT IN (SELECT e ->> 0, e ->> 1, e ->> 2 FROM jsonb_array_elements(raised) e);
    ELSIF cleared <> '[]' THEN
        DELETE FROM hubsync.exceptions
        WHERE leaf = me AND (kind, namespace, name) IN (SELECT e ->> 0, e ->> 1, e ->> 2 FROM jsonb_array_elements(cleared) e);
    END IF;
    IF raised <> '[]' THEN
        INSERT INTO hubsync.exceptions AS x (leaf, kind, namespace, name, id, state, message)
        SELECT me, e ->> 0, e ->> 1, e ->> 2, (e ->> 3)::uuid, left(e ->> 4, 20), left(e ->> 5, 1000)
        FROM (SELECT jsonb_array_elements(raised) LIMIT most + 1) r (e)
        ON CONFLICT (leaf, kind, namespace, name) DO UPDATE
        SET id = excluded.id, state = excluded.state, message = excluded.message,
            since = CASE WHEN x.state = excluded.state THEN x.since ELSE now() END
        WHERE (x.id, x.state, x.message) IS DISTINCT FROM (excluded.id, excluded.state, excluded.message);
        IF (SELECT count(*) FROM hubsync.exceptions WHERE leaf = me) > most THEN
            RAISE 'a leaf may report at most % exceptions', most USING ERRCODE = 'program_limit_exceeded';
        END IF;
    END IF;
END $$;
