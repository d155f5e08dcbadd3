LeaseResource[] resources
