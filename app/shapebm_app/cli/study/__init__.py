"""`shapebm study`: the experiments behind the manual's tables and figures."""
