"""The only code that touches Airflow's internals."""
