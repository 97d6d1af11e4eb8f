"""The finalizers by which a deletion tells the garbage collector what to do with dependents."""

FOREGROUND = "foregroundDeletion"
ORPHAN = "orphan"
COLLECTORS = (FOREGROUND, ORPHAN)
OF_POLICY = {"Background": (), "Foreground": (FOREGROUND,), "Orphan": (ORPHAN,)}
# Holds a CustomResourceDefinition until its objects are gone.
INSTANCES = "customresourcecleanup.apiextensions.k8s.io"
