string resource
string epoch
uint32[] sequence
