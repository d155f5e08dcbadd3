# One operation, published once it is on disk. Apply those whose revision is above that of your SceneMap.

string ADD="ADD"
string EDIT="EDIT"
string REMOVE="REMOVE"

std_msgs/Header header
uint64 revision
string author
string operation
SceneObject object  # as it is now; for REMOVE, as it was
string[] fields     # EDIT: the fields that changed
string merged_into  # REMOVE of a duplicate: the object that its id now means
string reason
