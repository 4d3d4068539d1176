from hubsync.sandbox import samples


def test_a_fleet_has_its_own_namespace_distinct_clusters_and_a_role_for_each_leaf(fleet):
    assert fleet.hub.get("Namespace", fleet.namespace)
    assert fleet.leaves["a"].get("Namespace", fleet.namespace) is None
    assert fleet.value("SELECT count(*) FROM spec.objects") == 0
    url = fleet.add_leaf("a", {"env": "prod"})
    assert fleet.postgres.psql("SELECT user", url=url) != fleet.value("SELECT user")


def test_the_sample_crds_have_the_names_scopes_and_subresources_of_the_real_ones(corpus):
    def outline(crd):
        spec = crd["spec"]
        versions = [(each["name"], "status" in each.get("subresources", {})) for each in spec["versions"]]
        return spec["names"]["kind"], spec["names"].get("shortNames", []), spec["scope"], versions

    real = {crd["metadata"]["name"]: outline(crd) for crd in corpus.crds}
    for crd in samples.crds():
        assert outline(crd) == real[crd["metadata"]["name"]]
