package models

// PreparedStatements returns those that Postgres keeps for a snapshot's connection.
func (q Queries) PreparedStatements() (statements []string, err error) {
	err = q.orm.Table("pg_prepared_statements").Pluck("statement", &statements).Error
	return statements, err
}
