-- The labels that a leaf had before each change: they tell what a leaf that is behind may still hold.
CREATE TABLE history.labels (
    leaf text NOT NULL REFERENCES hubsync.leaves ON DELETE CASCADE,
    labels jsonb NOT NULL,
    until_revision bigint NOT NULL
);
CREATE INDEX labels_leaf ON history.labels (leaf, until_revision);
