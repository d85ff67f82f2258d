"""IBM Cloud VPC, under /ibm/v1."""
