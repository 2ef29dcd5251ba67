# Replaces each @name@ with the environment variable of that name. In a pkg-config file, folders
# under the prefix are written as ${prefix}/..., so that the installation can be moved.
{
    filled = ""
    while (match($0, /@[a-z]+@/)) {
        name = substr($0, RSTART + 1, RLENGTH - 2)
        value = ENVIRON[name]
        if (FILENAME ~ /\.pc\.in$/ && name != "prefix" && index(value, ENVIRON["prefix"] "/") == 1)
            value = "${prefix}" substr(value, length(ENVIRON["prefix"]) + 1)
        filled = filled substr($0, 1, RSTART - 1) value
        $0 = substr($0, RSTART + RLENGTH)
    }
    print filled $0
}
