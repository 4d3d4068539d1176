# The config of the hub in docker-compose.yml. docs/configuration.md has every key.
profiles: [ocm]
