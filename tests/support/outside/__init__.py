"""Systems for the connectors to call: two stand-ins, and real SCIM servers behind a front."""
