"""The node agent: admits the pods bound to its nodes, runs them and reports on them."""
