package container

// MetadataRanges are where clouds hand out a machine's credentials, which no
// job should reach. They are for rules and documents: nothing connects to them.
var MetadataRanges = []string{
	"169.254.0.0/16",                                                     // link-local: AWS, Azure, Google, Oracle, OpenStack and others
	"100.100.100.200/32",                                                 // Alibaba
	"168.63.129.16/32",                                                   // Azure's agent
	"192.0.0.192/32",                                                     // Oracle, formerly
	"fe80::/10",                                                          // link-local
	"fd00:ec2::/32",                                                      // AWS
	"fd20:ce::254/128",                                                   // Google
	"fd00:c1::a9fe:a9fe/128", "fd00:42::42/128", "fd00:a9fe:a9fe::1/128", // other clouds
}
