// Package skip spares a runner the initialisation of libraries that only the
// server uses, and that Go would reach before package early.
//
// Go offers no way to ask for that, so it marks the runtime's record of each as
// done. It does so only on Go releases whose record is known: on a later one,
// runners merely start more slowly.
package skip
