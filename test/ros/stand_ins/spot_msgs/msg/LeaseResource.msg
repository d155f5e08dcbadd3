string resource
Lease lease
LeaseOwner lease_owner
