"""The real thing: DAG files for a `dags/` folder, and a real Airflow to run them."""
