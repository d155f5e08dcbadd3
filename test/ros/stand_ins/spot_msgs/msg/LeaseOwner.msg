string client_name
string user_name
