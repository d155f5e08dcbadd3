bool standing
bool sitting
bool moving
string serial_number
string species
string version
string nickname
string computer_serial_number
