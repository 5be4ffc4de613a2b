"""The qualities that pymfe defines as we do, under our names."""

import warnings

NUMERIC = {
    "NumberOfInstances": "nr_inst",
    "NumberOfClasses": "nr_class",
    "ClassEntropy": "class_ent",
    **{
        f"{summary.title()}{ours}OfNumericAtts": f"{theirs}.{summary}"
        for ours, theirs in {"Means": "mean", "StdDev": "sd", "Skewness": "skewness", "Kurtosis": "kurtosis"}.items()
        for summary in ("min", "max", "mean")
    },
}
COMPLEXITY = {
    "ComplexityF1": "f1.min",
    "ComplexityF2": "f2.mean",
    "ComplexityF3": "f3.mean",
    "ComplexityN1": "n1",
    "ComplexityN2": "n2.mean",
    "ComplexityN3": "n3.mean",
    "ComplexityT2": "t2",
}
NOMINAL = {
    "MeanAttributeEntropy": "attr_ent.mean",
    "MaxMutualInformation": "mut_inf.max",
    "MeanMutualInformation": "mut_inf.mean",
    "MeanNoiseToSignalRatio": "ns_ratio",
}
TREE = {
    "TreeNodes": "nodes",
    "TreeLeaves": "leaves",
    **{
        f"{prefix}Tree{ours}": f"{theirs}.{summary}"
        for ours, theirs in {
            "NodesPerLevel": "nodes_per_level",
            "BranchLength": "leaves_branch",
            "AttributeUses": "nodes_repeated",
        }.items()
        for prefix, summary in {"Min": "min", "Max": "max", "Mean": "mean", "Stdv": "sd"}.items()
    },
}


def pymfe_values(names, X, y, **fit_options):
    """pymfe prepares only the groups that these qualities need."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from pymfe.mfe import MFE

        features = sorted({name.partition(".")[0] for name in names.values()})
        groups = [group for group in MFE.valid_groups() if set(features) & set(MFE.valid_metafeatures(group))]
        groups = [group for group in groups if group != "relative"]
        peer = MFE(groups=groups, features=features, summary=["min", "max", "mean", "sd"], random_state=0)
        peer.fit(X, y, **fit_options)
        corrected = {"method": 2, "bias": True}
        found = dict(zip(*peer.extract(skewness=corrected, kurtosis=corrected), strict=True))
    return {ours: float(found[theirs]) for ours, theirs in names.items()}
